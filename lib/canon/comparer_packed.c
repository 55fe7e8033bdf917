/* A fused layer may pack several weights into one, in any order. So they are compared as sets of
 * numbers. */
#include "base/arrays.h"
#include "canon/comparer.h"

#include <stdlib.h>
#include <string.h>

typedef struct matrix {
    const lw_node *node;
    const lw_weight *weight;
    bool is_whole_match; /* The other side has it as it is. */
} matrix;

static void list_matrices(lw_comparer *self, const lw_list *nodes, lw_list *matrices) {
    for (size_t i = 0; i < nodes->count; i++) {
        const lw_node *node = ((const lw_node **)nodes->items)[i];
        for (size_t j = 0; j < node->input_count; j++) {
            const lw_weight *weight = node->operands[j].weight;
            if (weight != NULL && weight->array.data != NULL && weight->array.shape.rank > 1 &&
                lw_dtype_is_float(weight->array.dtype)) {
                self->failed |= lw_list_push(matrices, &(matrix){node, weight, false},
                                             sizeof(matrix), NULL) != LW_OK;
            }
        }
    }
}

/* How many numbers of one array the other lacks. */
static size_t count_lacking(lw_comparer *self, const lw_array *own, const lw_array *other) {
    size_t counts[] = {lw_array_count(own), lw_array_count(other)};
    double *numbers = calloc(counts[0] + counts[1] + 1, sizeof *numbers);
    if (numbers == NULL) {
        self->failed = true;
        return counts[0];
    }
    double *others = numbers + counts[0];
    lw_array_read(own, 0, counts[0], numbers);
    lw_array_read(other, 0, counts[1], others);
    lw_sort_reals(numbers, counts[0]);
    lw_sort_reals(others, counts[1]);
    size_t lacking = 0;
    for (size_t i = 0, j = 0; i < counts[0]; i++) {
        while (j < counts[1] && others[j] < numbers[i]) {
            j++;
        }
        bool is_found = j < counts[1] && others[j] == numbers[i];
        lacking += !is_found;
        j += is_found;
    }
    free(numbers);
    return lacking;
}

/* `own` is of `side`, and is the smaller. True if a difference was noted. */
static bool compare_numbers(lw_comparer *self, int side, matrix *own, const matrix *other) {
    size_t count = lw_array_count(&own->weight->array);
    size_t lacking = count_lacking(self, &own->weight->array, &other->weight->array);
    own->is_whole_match = lacking == 0;
    if (lacking == 0 || (double)lacking > self->limits.in_part * (double)count) {
        return false;
    }
    self->nodes[side] = own->node;
    self->nodes[!side] = other->node;
    lw_text_append(&self->values[side], own->weight->name);
    lw_node_difference *noted = lw_note(self, LW_DIFFERS_IN_NUMBERS, "weights");
    if (noted != NULL) {
        noted->worded.differing = lacking;
        noted->is_table = own->node->descriptor.kind == LW_KIND_GATHER ||
                          other->node->descriptor.kind == LW_KIND_GATHER;
    }
    return true;
}

void lw_compare_packed(lw_comparer *self, const lw_list nodes[2]) {
    lw_list matrices[2] = {0};
    list_matrices(self, &nodes[0], &matrices[0]);
    list_matrices(self, &nodes[1], &matrices[1]);
    bool is_noted = false;
    /* The first round sets aside, without sorting, the weights that are the same bytes. */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < matrices[0].count * matrices[1].count && !is_noted; i++) {
            matrix *a = (matrix *)matrices[0].items + i / matrices[1].count;
            matrix *b = (matrix *)matrices[1].items + i % matrices[1].count;
            size_t bytes[] = {lw_array_bytes(&a->weight->array), lw_array_bytes(&b->weight->array)};
            if (round == 0 && bytes[0] == bytes[1] &&
                memcmp(a->weight->array.data, b->weight->array.data, bytes[0]) == 0) {
                a->is_whole_match = b->is_whole_match = true;
            } else if (round == 1 && !a->is_whole_match && !b->is_whole_match) {
                is_noted = bytes[0] <= bytes[1] ? compare_numbers(self, 0, a, b)
                                                : compare_numbers(self, 1, b, a);
            }
        }
    }
    lw_list_free(&matrices[0]);
    lw_list_free(&matrices[1]);
}
