/* Operators that read or write elements at places that a tensor gives. */
#include "formats/pytorch/convert/tables.h"

#include <string.h>

/* Integer indices for some axes, as in x[:, i, j]. They are broadcast together. */
typedef struct indexing {
    const char *indices[LW_MAX_RANK];
    int64_t axes[LW_MAX_RANK];
    size_t count;
    int rank; /* Of the broadcast indices. */
} indexing;

static void convert_embedding(lw_torch_op *op) {
    lw_torch_ignore(op, "padding_idx scale_grad_by_freq sparse");
    const char *table = lw_torch_operand(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(table, lw_torch_tensor(op, "indices")));
}

/* These take an index without axes for a list of one. */
static const char *list_of_indices(lw_torch_op *op) {
    const char *index = lw_torch_tensor(op, "index");
    bool is_list = lw_torch_shape_of(lw_torch_item_of(op, "index")).rank > 0;
    return is_list ? index : lw_step_unsqueeze(&op->draft, index, LW_INTS(0));
}

static void convert_index_select(lw_torch_op *op) {
    op->draft.descriptor.as.gather.axis = lw_torch_axis(op, "dim", 0);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, list_of_indices(op)));
}

static void convert_gather(lw_torch_op *op) {
    op->draft.descriptor.as.gather_elements.axis = lw_torch_axis(op, "dim", 0);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    lw_draft_set_inputs(&op->draft, LW_NAMES(input, lw_torch_tensor(op, "index")));
}

/* A mask stands for the indices of its true elements, on as many axes as it has. */
static indexing step_indices(lw_torch_op *op, lw_torch_list given) {
    lw_draft *draft = &op->draft;
    int input_rank = lw_torch_input_shape(op).rank;
    indexing self = {0};
    int axis = 0;
    for (size_t i = 0; i < given.count; i++) {
        lw_torch_item item = given.items[i];
        int rank = lw_torch_shape_of(item).rank;
        bool is_mask =
            lw_torch_item_dtype(item) == LW_BOOL || lw_torch_item_dtype(item) == LW_UINT8;
        int spanned = is_mask ? rank : 1;
        if (!lw_draft_require(draft, spanned > 0 && axis + spanned <= input_rank)) {
            break;
        }
        const char *rows =
            is_mask ? lw_step_plain(draft, LW_KIND_NON_ZERO, LW_NAMES(item.tensor)) : NULL;
        for (int k = 0; item.tensor != NULL && k < spanned; k++) {
            self.axes[self.count] = axis + k;
            self.indices[self.count++] =
                is_mask ? lw_step_gather(draft, rows, lw_step_number(draft, LW_INT64, k), 0)
                        : lw_torch_as(op, item, LW_INT64);
        }
        rank = is_mask ? 1 : rank;
        self.rank = rank > self.rank ? rank : self.rank;
        axis += spanned;
    }
    lw_draft_require(draft,
                     self.count > 0 && self.rank + input_rank - (int)self.count <= LW_MAX_RANK);
    return self;
}

/* Rows of indices, as gather_nd takes them. */
static const char *step_rows(lw_draft *draft, indexing self) {
    lw_descriptor sum = lw_descriptor_default(LW_KIND_ARITHMETIC);
    sum.as.arithmetic.operation = LW_ARITHMETIC_ADD;
    const char *broadcast = lw_step_layer(draft, sum, (lw_names){self.indices, self.count});
    const char *shape = lw_step_plain(draft, LW_KIND_SHAPE, LW_NAMES(broadcast));
    for (size_t i = 0; i < self.count; i++) {
        self.indices[i] = lw_torch_step_shaped(draft, LW_KIND_EXPAND, self.indices[i], shape);
    }
    return lw_step_layer(draft, LW_STEP_FIELDS(STACK, stack, .axis = -1),
                         (lw_names){self.indices, self.count});
}

/* The indices' axes take the place of the indexed ones if those are neighbours, and else come
 * first.
 */
static const char *step_index(lw_torch_op *op, const char *input, indexing self) {
    lw_draft *draft = &op->draft;
    if (!lw_draft_is_well(draft)) {
        return input;
    }
    if (self.count == 1) {
        return lw_step_gather(draft, input, self.indices[0], self.axes[0]);
    }
    int rank = lw_torch_input_shape(op).rank;
    int64_t order[LW_MAX_RANK];
    size_t placed = self.count;
    memcpy(order, self.axes, sizeof order);
    for (size_t axis = 0, next = 0; (int)axis < rank; axis++) {
        if (next < self.count && self.axes[next] == (int64_t)axis) {
            next++;
        } else {
            order[placed++] = (int64_t)axis;
        }
    }
    int64_t first = self.axes[0];
    bool are_neighbours = self.axes[self.count - 1] == first + (int64_t)self.count - 1;
    if (first > 0 || !are_neighbours) {
        input = lw_step_permute(draft, input, (lw_ints){order, placed});
    }
    const char *picked =
        lw_step_plain(draft, LW_KIND_GATHER_ND, LW_NAMES(input, step_rows(draft, self)));
    if (first == 0 || !are_neighbours) {
        return picked;
    }
    int picked_rank = self.rank + rank - (int)self.count;
    for (int axis = 0; axis < picked_rank; axis++) {
        order[axis] = axis < first ? self.rank + axis : axis;
        order[axis] -= axis >= first && axis < first + self.rank ? first : 0;
    }
    return lw_step_permute(draft, picked, (lw_ints){order, (size_t)picked_rank});
}

static bool is_one_plain_index(lw_torch_list given) {
    size_t count = 0;
    for (size_t i = 0; i < given.count; i++) {
        lw_dtype dtype = lw_torch_item_dtype(given.items[i]);
        if (given.items[i].tensor != NULL && dtype != LW_INT64 && dtype != LW_INT32) {
            return false;
        }
        count += given.items[i].tensor != NULL;
    }
    return count == 1;
}

static void convert_index(lw_torch_op *op) {
    lw_torch_list given = lw_torch_list_of(op, "indices");
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    if (is_one_plain_index(given)) {
        indexing one = step_indices(op, given);
        lw_torch_become(op, LW_STEP_FIELDS(GATHER, gather, .axis = one.axes[0]),
                        LW_NAMES(input, one.indices[0]));
        return;
    }
    lw_draft_begin_body(&op->draft);
    lw_torch_end_body(op, step_index(op, input, step_indices(op, given)));
}

static void convert_index_put(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_torch_list given = lw_torch_list_of(op, "indices");
    bool adds = lw_torch_flag(op, "accumulate", false);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *all = lw_torch_step_places(draft, input);
    const char *places = step_index(op, all, step_indices(op, given));
    const char *updates = lw_torch_operand(op, "values");
    lw_torch_end_body(op, lw_torch_step_write(draft, input, places, updates,
                                              adds ? LW_COMBINE_ADD : LW_COMBINE_REPLACE));
}

/* The variant is how an update meets what is there. */
static void convert_index_update(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_require(draft, lw_torch_real(op, "alpha", 1) == 1);
    lw_draft_begin_body(draft);
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *all = lw_torch_step_places(draft, input);
    const char *places =
        lw_step_gather(draft, all, list_of_indices(op), lw_torch_axis(op, "dim", 0));
    const char *updates = lw_torch_operand(op, "source value");
    lw_torch_end_body(
        op, lw_torch_step_write(draft, input, places, updates, (lw_combination)op->variant));
}

static lw_combination read_combination(lw_torch_op *op) {
    static const char *const words[] = {
        [LW_COMBINE_REPLACE] = "replace",
        [LW_COMBINE_ADD] = "add sum",
        [LW_COMBINE_MULTIPLY] = "multiply prod",
        [LW_COMBINE_MIN] = "amin",
        [LW_COMBINE_MAX] = "amax",
        [LW_COMBINE_MEAN] = "mean",
    };
    const char *word = lw_torch_text(op, "reduce", op->variant ? "add" : "replace");
    size_t found = 0;
    while (found < LW_COUNT(words) && !lw_is_listed(word, words[found])) {
        found++;
    }
    lw_draft_require(&op->draft,
                     found < LW_COUNT(words) && lw_torch_flag(op, "include_self", true));
    return found < LW_COUNT(words) ? (lw_combination)found : LW_COMBINE_REPLACE;
}

/* The updates may be one number, or larger than the indices. The variant tells whether it adds. */
static void convert_scatter(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_scatter_elements_descriptor *scatter = &draft->descriptor.as.scatter_elements;
    scatter->axis = lw_torch_axis(op, "dim", 0);
    scatter->combination = read_combination(op);
    lw_shape wanted = lw_torch_shape_of(lw_torch_item_of(op, "index"));
    lw_shape given = lw_torch_shape_of(lw_torch_item_of(op, "src value"));
    const char *input = lw_torch_tensor(op, LW_TORCH_SELF);
    const char *index = lw_torch_tensor(op, "index");
    const char *updates = lw_torch_operand(op, "src value");
    if (given.rank == 0) {
        updates = lw_torch_step_like(draft, LW_KIND_EXPAND, updates, index);
    }
    for (int axis = 0; axis < given.rank; axis++) {
        if (given.dims[axis] != wanted.dims[axis]) {
            lw_draft_require(draft, wanted.dims[axis] >= 0);
            updates = lw_step_slice(draft, updates, axis, 0, wanted.dims[axis]);
        }
    }
    lw_draft_set_inputs(draft, LW_NAMES(input, index, updates));
}

static void convert_non_zero(lw_torch_op *op) {
    lw_draft *draft = &op->draft;
    lw_draft_begin_body(draft);
    const char *rows =
        lw_step_plain(draft, LW_KIND_NON_ZERO, LW_NAMES(lw_torch_tensor(op, LW_TORCH_SELF)));
    lw_torch_end_body(op, lw_step_permute(draft, rows, LW_INTS(1, 0)));
}

static const lw_torch_converter rows[] = {
    {{"aten.embedding", LW_KIND_GATHER}, convert_embedding, 0},
    {{"aten.index_select", LW_KIND_GATHER}, convert_index_select, 0},
    {{"aten.gather", LW_KIND_GATHER_ELEMENTS}, convert_gather, 0},
    {{"aten.index", LW_KIND_GATHER}, convert_index, 0},
    {{"aten._unsafe_index", LW_KIND_GATHER}, convert_index, 0},
    {{"aten.index_put", LW_KIND_CALL}, convert_index_put, 0},
    {{"aten.index_add", LW_KIND_CALL}, convert_index_update, LW_COMBINE_ADD},
    {{"aten.index_copy", LW_KIND_CALL}, convert_index_update, LW_COMBINE_REPLACE},
    {{"aten.index_fill", LW_KIND_CALL}, convert_index_update, LW_COMBINE_REPLACE},
    {{"aten.scatter", LW_KIND_SCATTER_ELEMENTS}, convert_scatter, false},
    {{"aten.scatter_reduce", LW_KIND_SCATTER_ELEMENTS}, convert_scatter, false},
    {{"aten.scatter_add", LW_KIND_SCATTER_ELEMENTS}, convert_scatter, true},
    {{"aten.nonzero", LW_KIND_CALL}, convert_non_zero, 0},
};

const lw_operator_table lw_torch_indexing = LW_OPERATOR_TABLE(rows);
