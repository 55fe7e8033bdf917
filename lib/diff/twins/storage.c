/* A few runs of each weight decide. */
#include "diff/twins/storage.h"

#include "diff/twins/twins.h"

#include <math.h>

enum {
    MOST_STEPS = 256,
    RUNS = 16,
    SHORTEST_RUN = 8, /* Fewer numbers may lie on steps by chance. */
    LONGEST_RUN = 32, /* The smallest block that has a scale of its own. */
};

static double beyond_multiple(double value, double step) {
    return fabs(value - step * nearbyint(value / step));
}

double lw_find_step(const double *row, size_t width) {
    double reach = 0;
    for (size_t i = 0; i < width; i++) {
        reach = fmax(reach, fabs(row[i] - row[0]));
    }
    double step = reach;
    for (size_t i = 0; reach > 0 && i < width; i++) {
        double rest = beyond_multiple(row[i] - row[0], step);
        while (rest > reach * 2e-4) {
            if (rest < reach / MOST_STEPS) {
                return NAN;
            }
            double next = beyond_multiple(step, rest);
            step = rest;
            rest = next;
        }
        step = reach / nearbyint(reach / step);
    }
    return step;
}

/* Adds 1 to each way in which the weight may have been stored. False if it tells nothing. */
static bool survey(const lw_array *weight, lw_storage *found) {
    size_t rows = (size_t)weight->shape.dims[0];
    size_t width = lw_array_count(weight) / rows;
    size_t length = width < LONGEST_RUN ? width : LONGEST_RUN;
    size_t telling = 0;
    size_t halves = 0;
    size_t codes = 0;
    for (size_t run = 0; length >= SHORTEST_RUN && run < RUNS && run < rows; run++) {
        double values[LONGEST_RUN];
        lw_array_read(weight, (rows < RUNS ? run : rows * run / RUNS) * width, length, values);
        bool are_halves = true;
        bool are_whole = true;
        for (size_t i = 0; i < length; i++) {
            are_halves = are_halves && values[i] == lw_dtype_round(LW_FLOAT16, values[i]);
            are_whole = are_whole && values[i] == floor(values[i]);
        }
        double step = lw_find_step(values, length);
        if (!are_whole && step != 0) {
            telling++;
            halves += are_halves;
            codes += step > 0;
        }
    }
    found->halves += 2 * halves > telling;
    found->codes += 2 * codes > telling;
    return telling > 0;
}

lw_storage lw_guess_storage(const lw_network *network) {
    lw_storage found = {0};
    double count = 0;
    for (size_t id = 0; id < lw_network_layer_count(network); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        const lw_tensor *tensor =
            lw_kind_is_anchor(layer->descriptor.kind) ? lw_layer_input(layer, 1) : NULL;
        const lw_array *weight = tensor != NULL ? lw_tensor_constant(tensor) : NULL;
        count += weight != NULL && weight->dtype == LW_FLOAT32 && weight->shape.rank > 1 &&
                 lw_array_count(weight) > 0 && survey(weight, &found);
    }
    return count > 0 ? (lw_storage){found.halves / count, found.codes / count} : found;
}
