/* A fused layer may pack several weights into one, in any order. So they are compared as sets of
 * numbers. */
#include "base/arrays.h"
#include "canon/comparer.h"

#include <stdlib.h>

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
                (lw_dtype_is_float(weight->array.dtype) || weight->codes != NULL)) {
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

static bool has_table(const matrix *a, const matrix *b) {
    return a->node->descriptor.kind == LW_KIND_GATHER || b->node->descriptor.kind == LW_KIND_GATHER;
}

/* These tell whether they noted a difference. */
static bool compare_in_place(lw_comparer *self, matrix *a, matrix *b) {
    lw_shape shapes[] = {lw_weight_shape(a->weight), lw_weight_shape(b->weight)};
    if (!lw_shape_equal(&shapes[0], &shapes[1])) {
        return false;
    }
    self->nodes[0] = a->node;
    self->nodes[1] = b->node;
    lw_compare_weights(self, 0, a->weight, b->weight);
    lw_node_difference *noted = self->differences.count > 0 ? self->differences.items : NULL;
    a->is_whole_match = b->is_whole_match = noted == NULL || noted->gap.differing == 0;
    if (a->is_whole_match ||
        (double)noted->gap.differing > self->limits.in_part * (double)noted->gap.count) {
        self->differences.count = 0;
        return false;
    }
    noted->is_table = has_table(a, b);
    return true;
}

static bool compare_numbers(lw_comparer *self, matrix *a, matrix *b) {
    int side = lw_array_count(&b->weight->array) < lw_array_count(&a->weight->array);
    matrix *smaller = side == 0 ? a : b;
    size_t count = lw_array_count(&smaller->weight->array);
    size_t lacking =
        count_lacking(self, &smaller->weight->array, &(side == 0 ? b : a)->weight->array);
    smaller->is_whole_match = lacking == 0;
    if (lacking == 0 || (double)lacking > self->limits.in_part * (double)count) {
        return false;
    }
    self->nodes[0] = a->node;
    self->nodes[1] = b->node;
    lw_text_append(&self->values[side], smaller->weight->name);
    lw_node_difference *noted = lw_note(self, LW_DIFFERS_IN_NUMBERS, "weights");
    if (noted != NULL) {
        noted->worded.differing = lacking;
        noted->is_table = has_table(a, b);
    }
    return true;
}

void lw_compare_packed(lw_comparer *self, const lw_list nodes[2], bool are_exact) {
    lw_list matrices[2] = {0};
    list_matrices(self, &nodes[0], &matrices[0]);
    list_matrices(self, &nodes[1], &matrices[1]);
    bool is_noted = false;
    /* The first round sets aside, without sorting, the weights that the other side has whole. */
    for (int round = 0; round < 1 + are_exact; round++) {
        for (size_t i = 0; i < matrices[0].count * matrices[1].count && !is_noted; i++) {
            matrix *a = (matrix *)matrices[0].items + i / matrices[1].count;
            matrix *b = (matrix *)matrices[1].items + i % matrices[1].count;
            if (!a->is_whole_match && !b->is_whole_match && (are_exact || has_table(a, b))) {
                is_noted = round == 0 ? compare_in_place(self, a, b) : compare_numbers(self, a, b);
            }
        }
    }
    lw_list_free(&matrices[0]);
    lw_list_free(&matrices[1]);
}
