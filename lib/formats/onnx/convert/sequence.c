/* Sequences that are only made, and taken apart or joined; and optionals that are plain tensors. */
#include "formats/onnx/sequence.h"
#include "formats/onnx/convert/tables.h"

#include <string.h>

enum {
    MOST_MEMBERS = 512,
};

static const char *input_at(const lw_onnx_node *node, size_t index) {
    return lw_draft_has_input(&node->draft, index) ? node->draft.inputs.values[index] : NULL;
}

static void *keep(lw_onnx_node *node, void *memory) {
    if (memory == NULL) {
        lw_draft_try(&node->draft, LW_NO_MEMORY(node->draft.error));
    }
    return memory;
}

static const char *keep_input(lw_onnx_node *node, size_t index) {
    const char *name = input_at(node, index);
    lw_draft_absorb(&node->draft, LW_INTS((int64_t)index));
    return name != NULL ? keep(node, lw_arena_string(&node->reader->arena, name)) : NULL;
}

/* NULL if it cannot be put off. The names in a function's body are its own. */
static lw_onnx_sequence *begin_sequence(lw_onnx_node *node) {
    lw_draft *draft = &node->draft;
    /* Only an insertion takes another sequence, which bounds how deep they depend on each other. */
    for (size_t i = strcmp(draft->type, "SequenceInsert") == 0; i < draft->inputs.count; i++) {
        lw_draft_require(draft, lw_onnx_find_sequence(node->reader, input_at(node, i)) == NULL);
    }
    if (lw_draft_require(draft, node->caller == NULL && lw_draft_has_output(draft, 0))) {
        draft->layer_input_count = 0;
        node->sequence =
            keep(node, lw_arena_alloc(&node->reader->arena, 1, sizeof *node->sequence));
    }
    return node->sequence;
}

static const char **begin_list(lw_onnx_node *node, size_t count) {
    if (!lw_draft_require(&node->draft, count <= MOST_MEMBERS) || begin_sequence(node) == NULL) {
        return NULL;
    }
    const char **members = keep(node, lw_arena_alloc(&node->reader->arena, count, sizeof *members));
    node->sequence->members = (lw_names){members, count};
    return members;
}

/* Declines, and gives NULL, unless the first input is a sequence that has no layer. */
static const lw_onnx_sequence *take_sequence(lw_onnx_node *node) {
    const lw_onnx_sequence *given = lw_onnx_find_sequence(node->reader, input_at(node, 0));
    lw_draft_absorb(&node->draft, LW_INTS(0));
    return lw_draft_require(&node->draft, given != NULL) ? given : NULL;
}

/* The constant last input, as a place from 0 up to but without `end`. */
static size_t take_place(lw_onnx_node *node, size_t count, size_t end) {
    lw_ints given = lw_draft_read_ints(
        &node->draft, lw_draft_constant_input(&node->draft, node->draft.inputs.count - 1));
    int64_t place = given.count == 1 ? given.values[0] : INT64_MAX;
    place += place < 0 ? (int64_t)count : 0;
    return lw_draft_require(&node->draft, (size_t)place < end) ? (size_t)place : 0;
}

/* The layer is then made as if these were the node's inputs. */
static void take_parts(lw_onnx_node *node, lw_kind kind, lw_names parts) {
    lw_draft *draft = &node->draft;
    lw_draft_require(draft,
                     draft->inputs.count <= (strcmp(draft->type, "SequenceAt") == 0 ? 2 : 1));
    lw_draft_set_inputs(draft, parts);
    draft->inputs = (lw_names){draft->layer_inputs, draft->layer_input_count};
    draft->input_was_read = NULL;
    node->takes_parts = true;
    lw_draft_open(draft, kind);
}

static void convert_construct(lw_onnx_node *node, int variant) {
    (void)variant;
    const char **members = begin_list(node, node->draft.inputs.count);
    for (size_t i = 0; members != NULL && i < node->draft.inputs.count; i++) {
        members[i] = keep_input(node, i);
    }
    if (node->draft.inputs.count == 0) {
        lw_onnx_ignore(node, "dtype"); /* That of the tensors that will be inserted. */
    }
}

static void convert_insert(lw_onnx_node *node, int variant) {
    (void)variant;
    const lw_onnx_sequence *given = take_sequence(node);
    if (given == NULL || !lw_draft_require(&node->draft, given->whole == NULL)) {
        return;
    }
    size_t count = given->members.count;
    size_t place = input_at(node, 2) != NULL ? take_place(node, count, count + 1) : count;
    const char **members = begin_list(node, count + 1);
    for (size_t i = 0; members != NULL && i <= count; i++) {
        members[i] = i == place ? keep_input(node, 1) : given->members.values[i - (i > place)];
    }
}

static void convert_split(lw_onnx_node *node, int variant) {
    (void)variant;
    const lw_tensor *sizes = lw_draft_input(&node->draft, 1);
    bool is_cut_singly = input_at(node, 1) == NULL;
    lw_draft_require(&node->draft,
                     input_at(node, 0) != NULL &&
                         (is_cut_singly || (sizes != NULL && sizes->array.shape.rank >= 0)));
    lw_onnx_sequence *parts = begin_sequence(node);
    if (parts != NULL) {
        parts->whole = keep_input(node, 0);
        parts->sizes = keep_input(node, 1);
        parts->has_one_size = sizes != NULL && sizes->array.shape.rank == 0;
        parts->keeps_axis = lw_onnx_int(node, "keepdims", 1) != 0 || !is_cut_singly;
        parts->axis = lw_onnx_int(node, "axis", 0);
    }
}

/* A list of one. */
static const char *step_part_count(lw_draft *draft, const lw_onnx_sequence *parts) {
    if (parts->sizes != NULL && !parts->has_one_size) {
        return lw_step_size_of(draft, parts->sizes, 0);
    }
    const char *cells = lw_step_size_of(draft, parts->whole, parts->axis);
    if (parts->sizes == NULL) {
        return cells;
    }
    /* Rounding the negative down rounds the count up. */
    const char *size = lw_step_cast(draft, parts->sizes, LW_INT64);
    cells = lw_step_unary(draft, LW_UNARY_NEGATE, cells);
    return lw_step_unary(draft, LW_UNARY_NEGATE,
                         lw_step_arithmetic(draft, LW_ARITHMETIC_FLOOR_DIVIDE, cells, size));
}

/* `place` is a list of one int64. */
static const char *step_part(lw_draft *draft, const lw_onnx_sequence *parts, const char *place) {
    if (parts->sizes == NULL) {
        const char *part = lw_step_gather(draft, parts->whole, place, parts->axis);
        return parts->keeps_axis ? part : lw_step_squeeze(draft, part, LW_INTS(parts->axis));
    }
    const char *size = lw_step_cast(draft, parts->sizes, LW_INT64);
    const char *begin = NULL;
    if (parts->has_one_size) {
        place = lw_step_arithmetic(draft, LW_ARITHMETIC_MOD, place, step_part_count(draft, parts));
        begin = lw_step_arithmetic(draft, LW_ARITHMETIC_MULTIPLY, place, size);
    } else {
        lw_descriptor sums =
            LW_STEP_FIELDS(CUMULATIVE, cumulative, .operation = LW_REDUCE_SUM, .exclusive = true);
        begin = lw_step_gather(draft, lw_step_layer(draft, sums, LW_NAMES(size)), place, 0);
        size = lw_step_gather(draft, size, place, 0);
    }
    lw_field_input bounds[] = {{"begin", begin},
                               {"end", lw_step_arithmetic(draft, LW_ARITHMETIC_ADD, begin, size)}};
    lw_layer_spec slice = {.descriptor = lw_descriptor_default(LW_KIND_STRIDED_SLICE),
                           .inputs = LW_NAMES(parts->whole),
                           .field_inputs = bounds,
                           .field_input_count = LW_COUNT(bounds)};
    slice.descriptor.as.strided_slice.axes = (lw_ints){&parts->axis, 1};
    return lw_draft_step(draft, slice);
}

static void convert_at(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    const lw_onnx_sequence *given = take_sequence(node);
    const char *place = input_at(node, 1);
    if (given == NULL || !lw_draft_require(draft, place != NULL)) {
        return;
    }
    if (given->whole == NULL) {
        size_t index = take_place(node, given->members.count, given->members.count);
        if (lw_draft_is_well(draft)) {
            take_parts(node, LW_KIND_COPY, LW_NAMES(given->members.values[index]));
        }
        return;
    }
    take_parts(node, LW_KIND_CALL, LW_NAMES(given->whole, given->sizes, place));
    lw_draft_begin_body(draft);
    place = lw_step_reshape(draft, lw_step_cast(draft, place, LW_INT64), LW_INTS(1));
    lw_draft_end_body(draft, LW_NAMES(step_part(draft, given, place)));
}

static void make_scalar(lw_onnx_node *node, lw_dtype dtype, double value) {
    take_parts(node, LW_KIND_FILL, (lw_names){0});
    node->draft.descriptor.as.fill.value = value;
    node->draft.descriptor.as.fill.dtype = dtype;
}

static void convert_length(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft *draft = &node->draft;
    const lw_onnx_sequence *given = take_sequence(node);
    if (given != NULL && given->whole == NULL) {
        make_scalar(node, LW_INT64, (double)given->members.count);
    } else if (given != NULL) {
        take_parts(node, LW_KIND_CALL, LW_NAMES(given->whole, given->sizes));
        lw_draft_begin_body(draft);
        lw_draft_end_body(
            draft, LW_NAMES(lw_step_squeeze(draft, step_part_count(draft, given), LW_INTS(0))));
    }
}

/* How many parts there are, if the file shows that; otherwise 0. */
static int64_t count_parts(const lw_draft *draft, const lw_onnx_sequence *parts) {
    const lw_tensor *whole = lw_builder_find_tensor(draft->builder, parts->whole);
    const lw_tensor *sizes =
        parts->sizes != NULL ? lw_builder_find_tensor(draft->builder, parts->sizes) : NULL;
    if (sizes != NULL && !parts->has_one_size) {
        return sizes->array.shape.dims[0] > 0 ? sizes->array.shape.dims[0] : 0;
    }
    int rank = whole != NULL ? whole->array.shape.rank : 0;
    int64_t axis = parts->axis < 0 ? parts->axis + rank : parts->axis;
    int64_t cells = axis >= 0 && axis < rank ? whole->array.shape.dims[axis] : 0;
    int64_t size = parts->sizes == NULL;
    if (sizes != NULL && lw_tensor_constant(sizes) != NULL) {
        size = lw_array_get_int(&sizes->array, 0);
    }
    return cells > 0 && size > 0 ? (cells - 1) / size + 1 : 0;
}

static void join_parts(lw_onnx_node *node, const lw_onnx_sequence *parts, lw_descriptor join) {
    lw_draft *draft = &node->draft;
    int64_t count = count_parts(draft, parts);
    if (!lw_draft_require(draft, count > 0 && count <= MOST_MEMBERS)) {
        return;
    }
    const char **members = lw_draft_scratch(draft, (size_t)count, sizeof *members);
    take_parts(node, LW_KIND_CALL, LW_NAMES(parts->whole, parts->sizes));
    lw_draft_begin_body(draft);
    for (int64_t i = 0; members != NULL && i < count; i++) {
        members[i] = step_part(draft, parts, lw_step_list(draft, "place", LW_INTS(i)));
    }
    lw_draft_end_body(
        draft, LW_NAMES(lw_step_layer(draft, join,
                                      (lw_names){members, members != NULL ? (size_t)count : 0})));
}

static void convert_concat(lw_onnx_node *node, int variant) {
    (void)variant;
    const lw_onnx_sequence *given = take_sequence(node);
    int64_t axis = lw_onnx_int(node, "axis", 0);
    bool stacks = lw_onnx_int(node, "new_axis", 0) != 0;
    lw_descriptor join = stacks ? LW_STEP_FIELDS(STACK, stack, .axis = axis)
                                : LW_STEP_FIELDS(CONCAT, concat, .axis = axis);
    if (given == NULL) {
        return;
    }
    if (given->whole == NULL) {
        lw_draft_require(&node->draft, given->members.count > 0);
        take_parts(node, join.kind, given->members);
        node->draft.descriptor = join;
    } else if (axis == given->axis && stacks != given->keeps_axis) {
        take_parts(node, LW_KIND_COPY, LW_NAMES(given->whole));
    } else {
        join_parts(node, given, join);
    }
}

static bool is_plain_tensor(const lw_onnx_node *node) {
    const lw_tensor *input = lw_draft_input(&node->draft, 0);
    return input != NULL && lw_dtype_is_numeric(input->array.dtype);
}

static void convert_has_element(lw_onnx_node *node, int variant) {
    (void)variant;
    if (lw_draft_require(&node->draft, input_at(node, 0) == NULL || is_plain_tensor(node))) {
        make_scalar(node, LW_BOOL, input_at(node, 0) != NULL);
    }
}

static void convert_get_element(lw_onnx_node *node, int variant) {
    (void)variant;
    lw_draft_require(&node->draft, is_plain_tensor(node));
}

static const lw_onnx_operator rows[] = {
    {{"ConcatFromSequence", LW_KIND_CONCAT}, convert_concat, 0},
    {{"OptionalGetElement", LW_KIND_COPY}, convert_get_element, 0},
    {{"OptionalHasElement", LW_KIND_FILL}, convert_has_element, 0},
    {{"SequenceAt", LW_KIND_CALL}, convert_at, 0},
    {{"SequenceConstruct", LW_KIND_COUNT}, convert_construct, 0},
    {{"SequenceEmpty", LW_KIND_COUNT}, convert_construct, 0},
    {{"SequenceInsert", LW_KIND_COUNT}, convert_insert, 0},
    {{"SequenceLength", LW_KIND_CALL}, convert_length, 0},
    {{"SplitToSequence", LW_KIND_COUNT}, convert_split, 0},
};

const lw_operator_table lw_onnx_sequence_table = LW_OPERATOR_TABLE(rows);
