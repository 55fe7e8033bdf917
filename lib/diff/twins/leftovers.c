/* Where anchors do not line up, as with a recurrent layer against its unrolled cell, their weights
 * are still the same numbers in another arrangement. */
#include "diff/twins/explain.h"

#include <stdlib.h>

/* One number of a weight. */
typedef struct element {
    float value;
    uint32_t weight;
} element;

typedef struct leftover {
    const lw_tensor *tensor;
    size_t place;
    size_t unmatched;
} leftover;

typedef struct bag {
    lw_list weights;  /* leftover */
    lw_list elements; /* element */
} bag;

static int compare_elements(const void *left, const void *right) {
    float a = ((const element *)left)->value;
    float b = ((const element *)right)->value;
    return (a > b) - (a < b);
}

/* Zeros are left out, since a converter adds them where it splits a bias or pads a matrix. */
static lw_status add_weight(lw_explainer *self, lw_side side, leftover weight, bag *numbers) {
    lw_array array;
    LW_TRY(lw_explainer_weight(self, side, weight.tensor, &array));
    for (size_t i = 0, count = array.data != NULL ? lw_array_count(&array) : 0; i < count; i++) {
        element next = {(float)((const double *)array.data)[i], (uint32_t)numbers->weights.count};
        if (next.value > 0 || next.value < 0) {
            LW_TRY(lw_list_push(&numbers->elements, &next, sizeof next, self->error));
        }
    }
    return lw_list_push(&numbers->weights, &weight, sizeof weight, self->error);
}

static lw_status fill(lw_explainer *self, lw_side side, bag *numbers) {
    const lw_stretch *stretch = &self->sides[side];
    for (size_t place = 0; place < stretch->count; place++) {
        const lw_layer *layer = stretch->layers[place];
        size_t matrices =
            lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_RECURRENT ? 3 : 2;
        for (size_t i = 0; !stretch->is_accounted[place] &&
                           lw_kind_is_anchor(layer->descriptor.kind) && i < matrices;
             i++) {
            LW_TRY(add_weight(self, side, (leftover){lw_layer_input(layer, i), place, 0}, numbers));
        }
    }
    if (numbers->elements.count > 1) {
        qsort(numbers->elements.items, numbers->elements.count, sizeof(element), compare_elements);
    }
    return LW_OK;
}

static void count_unmatched(bag bags[2]) {
    const element *lists[] = {bags[0].elements.items, bags[1].elements.items};
    size_t next[2] = {0};
    while (next[0] < bags[0].elements.count || next[1] < bags[1].elements.count) {
        int order = next[0] == bags[0].elements.count ? 1
                    : next[1] == bags[1].elements.count
                        ? -1
                        : compare_elements(&lists[0][next[0]], &lists[1][next[1]]);
        if (order != 0) {
            size_t side = order > 0;
            ((leftover *)bags[side].weights.items)[lists[side][next[side]].weight].unmatched++;
        }
        next[0] += order <= 0;
        next[1] += order >= 0;
    }
}

/* The weight with the most such numbers stands for its side, since two can hold equal numbers. */
static void name_unmatched(lw_explainer *self, lw_side side, const bag *numbers) {
    const leftover *worst = NULL;
    for (size_t i = 0; i < numbers->weights.count; i++) {
        const leftover *weight = (const leftover *)numbers->weights.items + i;
        worst = weight->unmatched > (worst != NULL ? worst->unmatched : 0) ? weight : worst;
    }
    if (worst != NULL) {
        lw_text_format(self->text,
                       "Weight \"%.60s\" of %s has %zu number%s that the other's weights lack. ",
                       lw_weight_name(worst->tensor), lw_side_name(side), worst->unmatched,
                       worst->unmatched == 1 ? "" : "s");
        self->sides[side].is_named[worst->place] = true;
    }
}

lw_status lw_explain_leftovers(lw_explainer *self) {
    bag bags[2] = {0};
    lw_status status = fill(self, LW_SIDE_A, &bags[0]);
    status = status == LW_OK ? fill(self, LW_SIDE_B, &bags[1]) : status;
    if (status == LW_OK && bags[0].elements.count > 0 && bags[1].elements.count > 0) {
        count_unmatched(bags);
        name_unmatched(self, LW_SIDE_A, &bags[0]);
        name_unmatched(self, LW_SIDE_B, &bags[1]);
    }
    for (size_t side = 0; side < 2; side++) {
        lw_list_free(&bags[side].weights);
        lw_list_free(&bags[side].elements);
    }
    return status;
}
