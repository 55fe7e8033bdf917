/* Weights that are stored as float16, as a sparse list, or as indices into a table of int8 codes
 * (which MNN calls IDST). Its CPU backend expands them all to float32, and so does this. */
#include "formats/mnn/weights.h"

#include <math.h>
#include <stdlib.h>

enum {
    BUFFER = 0,
    SCALES = 1,
    CODING = 2,
    USES_INT32 = 3,
    FACTOR = 4,
    INPUT_SCALE = 5,
    OUTPUT_SCALE = 6,
    BITS = 7,
    LOWEST = 8,
    READ_TYPE = 9,
    SCALES_ARE_FINAL = 10,
    WIDE_SHAPE = 11,
    WEIGHT_COUNT = 12,
    PLACES = 13,
    HALF_SCALES = 14,
    SCALES_ARE_HALF = 15,
};

enum {
    DENSE_INDICES = 1,
    SPARSE_INDICES = 2,
    HALVES = 3,
    PLAIN_CODES = 4,
    FLOATS = 8,
    MOST_CODES = 256,
};

/* Fields of bits, the highest first. */
typedef struct stream {
    const uint8_t *data;
    size_t size;
    size_t bit;
    bool failed;
} stream;

typedef struct codebook {
    int8_t codes[MOST_CODES];
    size_t count;
    unsigned bits;
} codebook;

static size_t take_bits(stream *self, unsigned bits) {
    size_t byte = self->bit / 8;
    self->failed |= bits > 8 || self->bit + bits > self->size * 8;
    if (self->failed || bits == 0) {
        return 0;
    }
    unsigned pair =
        (unsigned)self->data[byte] << 8 | (byte + 1 < self->size ? self->data[byte + 1] : 0);
    size_t value = pair >> (16 - bits - self->bit % 8) & ((1U << bits) - 1);
    self->bit += bits;
    return value;
}

static size_t take_number(stream *self, unsigned bytes) {
    size_t value = 0;
    for (unsigned i = 0; i < bytes; i++) {
        value |= take_bits(self, 8) << 8 * i;
    }
    return value;
}

/* The number of weights, which are in `rows` rows. */
static size_t take_shape(stream *self, bool is_wide, size_t *rows) {
    size_t rank = take_number(self, 1);
    size_t count = 1;
    self->failed |= rank == 0 || rank > 4;
    for (size_t axis = 0; !self->failed && axis < rank; axis++) {
        size_t size = take_number(self, is_wide ? 4 : 2);
        *rows = axis == 0 ? size : *rows;
        count *= size;
        self->failed |= count == 0 || count > INT32_MAX;
    }
    return self->failed ? 0 : count;
}

static int compare_codes(const void *a, const void *b) {
    return *(const int8_t *)a - *(const int8_t *)b;
}

static codebook take_codebook(stream *self) {
    codebook book = {.count = take_number(self, 1), .bits = 1};
    book.count = book.count > 0 ? book.count : MOST_CODES;
    for (size_t i = 0; i < book.count; i++) {
        book.codes[i] = (int8_t)take_number(self, 1);
    }
    qsort(book.codes, book.count, 1, compare_codes);
    while ((size_t)1 << book.bits < book.count) {
        book.bits++;
    }
    return book;
}

static int8_t take_code(stream *self, const codebook *book) {
    size_t index = take_bits(self, book->bits);
    self->failed |= index >= book->count;
    return book->codes[index];
}

static void take_dense(stream *self, int8_t *codes, size_t count) {
    codebook book = take_codebook(self);
    for (size_t i = 0; !self->failed && i < count; i++) {
        codes[i] = take_code(self, &book);
    }
}

/* The gaps between the listed weights come first. The others get the code that is nearest to 0. */
static void take_sparse(stream *self, int8_t *codes, size_t count, size_t rows,
                        const lw_array *scales) {
    size_t listed = take_number(self, 4);
    unsigned gap_bits = (unsigned)take_number(self, 1);
    stream gaps = *self;
    self->bit += (listed * gap_bits + 7) / 8 * 8;
    codebook book = take_codebook(self);
    for (size_t i = 0; lw_array_count(scales) == 2 * rows && i < count; i++) {
        double lowest = lw_array_get(scales, 2 * (i / (count / rows)));
        double scale = lw_array_get(scales, 2 * (i / (count / rows)) + 1);
        double zero = (scale > 1e-6 ? round(-lowest / scale) : 0) - (1 << (book.bits - 1));
        codes[i] = (int8_t)(int64_t)lw_dtype_round(LW_INT32, zero);
    }
    size_t place = 0;
    for (size_t i = 0; !self->failed && i < listed; i++) {
        place += take_bits(&gaps, gap_bits);
        self->failed |= gaps.failed || place >= count;
        if (!self->failed) {
            codes[place] = take_code(self, &book);
        }
    }
}

static mnn_stored damaged(mnn_op *op) {
    if (op->draft.status == LW_OK) {
        op->draft.status =
            LW_FAIL(op->draft.error, LW_ERROR_FORMAT,
                    "the file is damaged: the weights of \"%s\" cannot be decoded", op->draft.name);
    }
    return mnn_make(op, LW_FLOAT32, 0);
}

/* Each block of weights has a scale, or its lowest value and a scale. */
static mnn_stored scale_codes(mnn_op *op, lw_fb_table coded, const lw_array *codes,
                              const lw_array *scales) {
    int64_t lowest = lw_fb_int(coded, LOWEST, LW_INT32, 0);
    float factor = (float)lw_fb_float(coded, FACTOR, 0);
    bool is_old = lw_fb_int(coded, CODING, LW_INT32, 0) == PLAIN_CODES && lowest == 0 &&
                  fabsf(factor) < 1e-6F;
    bool has_offsets = is_old || lw_fb_int(coded, READ_TYPE, LW_INT32, 0) != 0;
    factor = is_old || lw_fb_bool(coded, SCALES_ARE_FINAL, false) ? 1 : factor;
    float first_code = lowest == 0 ? INT8_MIN : fminf((float)lowest, 0);
    size_t count = lw_array_count(codes);
    size_t blocks = lw_array_count(scales) / (has_offsets ? 2 : 1);
    if (codes->data == NULL || blocks == 0 || count % blocks != 0) {
        return damaged(op);
    }
    mnn_stored weights = mnn_make(op, LW_FLOAT32, count);
    for (size_t block = 0; weights.array.data != NULL && block < blocks; block++) {
        float scale = (float)lw_array_get(scales, has_offsets ? 2 * block + 1 : block);
        float offset =
            has_offsets ? (float)lw_array_get(scales, 2 * block) - first_code * scale : 0;
        for (size_t i = block * (count / blocks); i < (block + 1) * (count / blocks); i++) {
            float code = ((const int8_t *)codes->data)[i];
            ((float *)weights.array.data)[i] = code * (scale * factor) + offset * factor;
        }
    }
    return weights;
}

static mnn_stored scatter(mnn_op *op, lw_fb_table coded, const lw_array *values) {
    lw_array places = lw_fb_array(coded, PLACES, LW_UINT32);
    mnn_stored weights =
        mnn_make(op, LW_FLOAT32, (size_t)lw_fb_int(coded, WEIGHT_COUNT, LW_UINT32, 0));
    for (size_t i = 0; i < lw_array_count(&places); i++) {
        size_t place = (size_t)lw_array_get_int(&places, i);
        if (place >= lw_array_count(&weights.array) || i >= lw_array_count(values)) {
            return damaged(op);
        }
        lw_array_set(&weights.array, place, lw_array_get(values, i));
    }
    return weights;
}

mnn_stored mnn_decode(mnn_op *op, lw_fb_table coded, lw_ints external) {
    int64_t coding = lw_fb_int(coded, CODING, LW_INT32, 0);
    /* The stream and the tensors' ranges repeat these, and each coding reads only some of the rest.
     */
    LW_FB_IGNORE(coded, USES_INT32, INPUT_SCALE, OUTPUT_SCALE, BITS);
    LW_FB_IGNORE(coded, SCALES, FACTOR, LOWEST, READ_TYPE, SCALES_ARE_FINAL, WIDE_SHAPE,
                 WEIGHT_COUNT);
    mnn_stored bytes = mnn_find(op, coded, BUFFER, LW_INT8, external, 0);
    mnn_stored scales = lw_fb_bool(coded, SCALES_ARE_HALF, false)
                            ? mnn_find(op, coded, HALF_SCALES, LW_FLOAT16, external, 1)
                            : mnn_find(op, coded, SCALES, LW_FLOAT32, external, 1);
    if (lw_fb_has(coded, PLACES) && scales.missing == NULL) {
        return scatter(op, coded, &scales.array);
    }
    if (bytes.array.data == NULL || coding == HALVES || coding == FLOATS) {
        return mnn_convert(op, mnn_reread(bytes, coding == HALVES ? LW_FLOAT16 : LW_FLOAT32),
                           LW_FLOAT32);
    }
    if (coding == PLAIN_CODES) {
        return scale_codes(op, coded, &bytes.array, &scales.array);
    }
    stream input = {bytes.array.data, lw_array_count(&bytes.array), 0, false};
    size_t rows = 0;
    size_t count = take_shape(&input, lw_fb_bool(coded, WIDE_SHAPE, false), &rows);
    if (input.failed ||
        (coding == DENSE_INDICES ? count / 8 > input.size : coding != SPARSE_INDICES)) {
        return damaged(op);
    }
    mnn_stored codes = mnn_make(op, LW_INT8, count);
    if (codes.array.data != NULL && coding == DENSE_INDICES) {
        take_dense(&input, codes.array.data, count);
    } else if (codes.array.data != NULL) {
        take_sparse(&input, codes.array.data, count, rows, &scales.array);
    }
    return input.failed ? damaged(op) : scale_codes(op, coded, &codes.array, &scales.array);
}
