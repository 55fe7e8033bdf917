/* Cooley and Tukey's method, and Bluestein's for a length with a large prime factor. */
#include "ops/support/transform.h"

#include <math.h>

enum {
    LARGEST_FACTOR = 256, /* Splitting by a factor takes as many steps for each element. */
};

/* The number itself if it has no smaller one up to LARGEST_FACTOR. */
static size_t smallest_factor(size_t number) {
    for (size_t factor = 2; factor <= LARGEST_FACTOR && factor * factor <= number; factor++) {
        if (number % factor == 0) {
            return factor;
        }
    }
    return number;
}

static bool has_only_small_factors(size_t number) {
    while (smallest_factor(number) < number) {
        number /= smallest_factor(number);
    }
    return number <= LARGEST_FACTOR;
}

/* Transforms every `stride`th element by way of interleaved parts. */
static void split(const lw_transform *self, const double complex *source, size_t stride,
                  double complex *result) {
    size_t length = self->length / stride;
    if (length <= 1) {
        *result = *source;
        return;
    }
    size_t parts = smallest_factor(length);
    size_t each = length / parts;
    for (size_t part = 0; part < parts; part++) {
        split(self, source + part * stride, stride * parts, result + part * each);
    }
    double complex terms[LARGEST_FACTOR];
    for (size_t first = 0; first < each; first++) {
        for (size_t part = 0; part < parts; part++) {
            terms[part] = result[part * each + first];
        }
        for (size_t bin = first; bin < length; bin += each) {
            result[bin] = 0;
            for (size_t part = 0; part < parts; part++) {
                result[bin] += terms[part] * self->roots[part * bin % length * stride];
            }
        }
    }
}

/* Since 2jk is j^2 + k^2 - (k - j)^2, the transform is a convolution with the chirp's conjugate.
 * That is a product of spectra, and a forward transform between two conjugations undoes them. */
static void convolve_with_chirp(const lw_transform *self) {
    const lw_transform *padded = self->padded;
    for (size_t i = 0; i < padded->length; i++) {
        padded->source[i] = i < self->length ? self->source[i] * self->chirp[i] : 0;
    }
    split(padded, padded->source, 1, padded->result);
    for (size_t i = 0; i < padded->length; i++) {
        padded->source[i] = conj(padded->result[i] * self->chirp_spectrum[i]);
    }
    split(padded, padded->source, 1, padded->result);
    for (size_t i = 0; i < self->length; i++) {
        self->result[i] = conj(padded->result[i]) * self->chirp[i] / (double)padded->length;
    }
}

void lw_transform_apply(const lw_transform *self) {
    if (self->padded != NULL) {
        convolve_with_chirp(self);
    } else {
        split(self, self->source, 1, self->result);
    }
}

static double complex root_of_unity(size_t power, size_t order, bool inverse) {
    /* Quarter turns are exact, so that what is real has no imaginary part at all. */
    const double complex quarters[] = {1, -I, -1, I};
    if (4 * power % order == 0) {
        double complex root = quarters[4 * power / order % 4];
        return inverse ? conj(root) : root;
    }
    double angle = (inverse ? 2 : -2) * M_PI * (double)power / (double)order;
    return cos(angle) + sin(angle) * I;
}

static lw_status open_chirp(lw_call *call, bool inverse, lw_transform *self) {
    size_t length = self->length;
    size_t padded_length = 1;
    while (padded_length < 2 * length) {
        padded_length *= 2;
    }
    LW_SCRATCH(call, self->padded, 1);
    LW_SCRATCH(call, self->chirp, length);
    LW_SCRATCH(call, self->chirp_spectrum, padded_length);
    LW_TRY(lw_transform_open(call, padded_length, false, self->padded));
    double complex *conjugate = self->padded->source;
    size_t square = 0; /* Of i, less whole turns. */
    for (size_t i = 0; i < length; i++) {
        self->chirp[i] = root_of_unity(square, 2 * length, inverse);
        conjugate[i] = conj(self->chirp[i]);
        conjugate[(padded_length - i) % padded_length] = conjugate[i];
        square = (square + 2 * i + 1) % (2 * length);
    }
    split(self->padded, conjugate, 1, self->chirp_spectrum);
    return LW_OK;
}

lw_status lw_transform_open(lw_call *call, size_t length, bool inverse, lw_transform *self) {
    *self = (lw_transform){.length = length};
    LW_SCRATCH(call, self->source, length);
    LW_SCRATCH(call, self->result, length);
    if (!has_only_small_factors(length)) {
        return open_chirp(call, inverse, self);
    }
    LW_SCRATCH(call, self->roots, length);
    for (size_t i = 0; i < length; i++) {
        self->roots[i] = root_of_unity(i, length, inverse);
    }
    return LW_OK;
}
