/* Drawing a layer's operands, by their roles in its kind's signature. */
#include "graph/signature.h"
#include "jobs/exercise/proposal.h"

#include <stdio.h>
#include <string.h>

/* Each starts from the first operand's type and shape. */
typedef void shaper(lw_proposal *self, lw_operand *operand);

/* 1 for an axis that the shape lacks, which the shape rule will notice. */
static int64_t size_at(const lw_shape *shape, int64_t axis) {
    axis += axis < 0 ? shape->rank : 0;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : 1;
}

static const lw_array *earlier(const lw_proposal *self, size_t position) {
    int place = self->layer.inputs[position];
    return place != LW_NO_TENSOR ? &self->sketch->tensors[place].array : &self->input;
}

static int chosen_axis(const lw_proposal *self) {
    int64_t axis = lw_proposed(self, "axis", 0);
    axis += axis < 0 ? self->input.shape.rank : 0;
    return axis >= 0 && axis < self->input.shape.rank ? (int)axis : 0;
}

static void append(lw_shape *shape, int64_t size) {
    if (shape->rank < LW_MAX_RANK) {
        shape->dims[shape->rank++] = size;
    }
}

static lw_shape axes_from(const lw_shape *shape, int first) {
    lw_shape rest = {0};
    for (int axis = first; axis < shape->rank; axis++) {
        append(&rest, shape->dims[axis]);
    }
    return rest;
}

static void set_range(lw_operand *operand, lw_dtype dtype, double lowest, double highest) {
    *operand = (lw_operand){{dtype, operand->array.shape, NULL}, LW_CONTENT_RANGE, lowest, highest};
}

static void same(lw_proposal *self, lw_operand *operand) {
    (void)self;
    (void)operand;
}

static void scalar(lw_proposal *self, lw_operand *operand) {
    (void)self;
    operand->array.shape.rank = 0;
}

/* Fewer axes or sizes of 1, so that it broadcasts to what it was. */
static void narrower(lw_proposal *self, lw_operand *operand) {
    lw_shape *shape = &operand->array.shape;
    int64_t manner = lw_between(self->random, 0, 5);
    for (int axis = 0; axis < shape->rank; axis++) {
        bool is_single = (manner == 1 && axis != 1) || (manner == 2 && lw_one_in(self->random, 2));
        shape->dims[axis] = is_single ? 1 : shape->dims[axis];
    }
    int dropped = manner == 3 ? shape->rank : manner == 4 ? shape->rank - 1 : 0;
    dropped += manner > 0 && manner < 3 && lw_one_in(self->random, 2);
    *shape = axes_from(shape, dropped > 0 ? dropped : 0);
}

/* Sometimes it is the first operand that is broadcast. */
static void broadcast(lw_proposal *self, lw_operand *operand) {
    narrower(self, operand);
    if (lw_one_in(self->random, 6)) {
        lw_shape wider = LW_SHAPE(lw_between(self->random, 1, 2));
        for (int axis = 0; axis < self->input.shape.rank; axis++) {
            bool grows = self->input.shape.dims[axis] == 1;
            append(&wider, grows ? lw_between(self->random, 1, 3) : 1);
        }
        operand->array.shape = wider;
    }
}

static void per_channel(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = LW_SHAPE(lw_channel_count(self));
}

static void variance(lw_proposal *self, lw_operand *operand) {
    per_channel(self, operand);
    operand->content = LW_CONTENT_POSITIVE;
}

static void from_axis(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = axes_from(&self->input.shape, chosen_axis(self));
}

static void joined(lw_proposal *self, lw_operand *operand) {
    operand->array.shape.dims[chosen_axis(self)] = lw_between(self->random, 0, 4);
}

static void choice(lw_proposal *self, lw_operand *operand) {
    narrower(self, operand);
    bool is_first = self->layer.input_count == 1;
    operand->array.dtype = is_first ? lw_draw_dtype(self->random) : earlier(self, 1)->dtype;
}

static void conditions(lw_proposal *self, lw_operand *operand) {
    operand->array =
        (lw_array){LW_BOOL, LW_SHAPE(size_at(&self->input.shape, chosen_axis(self))), NULL};
}

/* Products. */

static lw_dtype weight_dtype(lw_proposal *self) {
    bool is_code = self->input.dtype == LW_UINT8 || self->input.dtype == LW_INT8;
    return !is_code ? self->input.dtype : lw_one_in(self->random, 3) ? LW_UINT8 : LW_INT8;
}

static void kernels(lw_proposal *self, lw_operand *operand) {
    const lw_descriptor *descriptor = &self->layer.descriptor;
    lw_ints kernel = lw_field_get(descriptor, lw_kind_find_field(descriptor->kind, "kernel")).ints;
    int64_t groups = lw_proposed(self, "groups", 1);
    int64_t channels = lw_channel_count(self);
    int64_t each = groups > 1 ? lw_between(self->random, 1, 2) : lw_draw_size(self->random);
    operand->array.dtype = weight_dtype(self);
    operand->array.shape = descriptor->kind == LW_KIND_CONV_TRANSPOSE
                               ? LW_SHAPE(channels, each)
                               : LW_SHAPE(groups * each, channels / (groups > 0 ? groups : 1));
    for (size_t i = 0; i < kernel.count; i++) {
        append(&operand->array.shape, kernel.values[i]);
    }
}

static void conv_bias(lw_proposal *self, lw_operand *operand) {
    const lw_shape *weights = &earlier(self, 1)->shape;
    bool is_transposed = self->layer.descriptor.kind == LW_KIND_CONV_TRANSPOSE;
    operand->array.shape = LW_SHAPE(
        is_transposed ? size_at(weights, 1) * lw_proposed(self, "groups", 1) : size_at(weights, 0));
}

static void code_bias(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = LW_SHAPE(size_at(&earlier(self, 3)->shape, 0));
    set_range(operand, LW_INT32, -500, 500);
}

static void dense_weights(lw_proposal *self, lw_operand *operand) {
    const lw_dense_descriptor *dense = &self->layer.descriptor.as.dense;
    int64_t features = size_at(&self->input.shape, dense->transpose_input ? 0 : -1);
    int64_t outputs = lw_one_in(self->random, 4) ? features : lw_draw_size(self->random);
    operand->array.shape =
        dense->transpose_weights ? LW_SHAPE(outputs, features) : LW_SHAPE(features, outputs);
}

static void dense_bias(lw_proposal *self, lw_operand *operand) {
    const lw_dense_descriptor *dense = &self->layer.descriptor.as.dense;
    operand->array.shape = LW_SHAPE(size_at(&self->input.shape, dense->transpose_input),
                                    size_at(&earlier(self, 1)->shape, !dense->transpose_weights));
    narrower(self, operand);
}

static void factor(lw_proposal *self, lw_operand *operand) {
    lw_shape *shape = &operand->array.shape;
    int64_t inner = size_at(shape, lw_proposed(self, "transpose_a", 0) ? -2 : -1);
    int64_t columns = lw_one_in(self->random, 4) ? inner : lw_draw_size(self->random);
    bool is_transposed = lw_proposed(self, "transpose_b", 0);
    shape->rank = shape->rank > 2 ? shape->rank - 2 : 0;
    narrower(self, operand);
    append(shape, is_transposed ? columns : inner);
    append(shape, is_transposed ? inner : columns);
    *shape = lw_one_in(self->random, 10) ? LW_SHAPE(inner) : *shape;
    operand->array.dtype = weight_dtype(self);
}

/* A letter that the first operand has too takes its size, counted from the end. */
static void lettered(lw_proposal *self, lw_operand *operand) {
    const char *equation = self->layer.descriptor.as.einsum.equation;
    size_t own = strcspn(equation, ",");
    operand->array.shape.rank = 0;
    for (const char *letter = equation + own + (equation[own] != '\0');
         *letter >= 'a' && *letter <= 'z'; letter++) {
        const char *shared = memchr(equation, *letter, own);
        append(&operand->array.shape,
               shared != NULL ? size_at(&self->input.shape, shared - equation - (int64_t)own)
                              : lw_draw_size(self->random));
    }
}

/* Codes. */

static void scale(lw_proposal *self, lw_operand *operand) {
    bool varies = lw_proposed(self, "axis", INT32_MIN) != INT32_MIN && lw_one_in(self->random, 4);
    operand->array.shape = LW_SHAPE(size_at(&self->input.shape, chosen_axis(self)));
    operand->array.shape.rank = varies;
    operand->array.dtype = LW_FLOAT32;
    operand->content = LW_CONTENT_SCALE;
}

static void zero_point_of(lw_proposal *self, lw_operand *operand, lw_dtype dtype) {
    const lw_dtype_info *type = lw_dtype_describe(dtype);
    bool is_zero = type->bits > 16 || lw_one_in(self->random, 3);
    set_range(operand, dtype, is_zero ? 0 : type->lowest, is_zero ? 0 : type->highest);
}

static void own_zero_point(lw_proposal *self, lw_operand *operand) {
    static const lw_dtype codes[] = {LW_UINT8, LW_UINT8, LW_UINT8, LW_UINT8, LW_INT8,
                                     LW_INT8,  LW_INT8,  LW_INT16, LW_UINT16};
    bool quantises = self->layer.descriptor.kind == LW_KIND_QUANTISE;
    operand->array.shape = earlier(self, 1)->shape;
    zero_point_of(self, operand, quantises ? LW_PICK(self->random, codes) : self->input.dtype);
}

/* It follows its codes and their scale. */
static void zero_point(lw_proposal *self, lw_operand *operand) {
    size_t position = self->layer.input_count;
    bool is_of_weights = position == 5;
    operand->array.shape.rank = 0;
    zero_point_of(self, operand, earlier(self, is_of_weights ? 3 : 0)->dtype);
}

/* Indices. */

static void index_into(lw_proposal *self, lw_operand *operand, int64_t size) {
    set_range(operand, lw_one_in(self->random, 4) ? LW_INT32 : LW_INT64,
              lw_one_in(self->random, 3) ? (double)-size : 0, (double)size - 1);
}

static void slice_indices(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = LW_SHAPE(lw_between(self->random, 1, 4), lw_between(self->random, 1, 3));
    operand->array.shape.rank = (int)lw_between(self->random, 0, 2);
    index_into(self, operand, size_at(&self->input.shape, chosen_axis(self)));
}

static void element_indices(lw_proposal *self, lw_operand *operand) {
    lw_shape *shape = &operand->array.shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        bool changes = axis == chosen_axis(self) || lw_one_in(self->random, 4);
        shape->dims[axis] =
            changes ? lw_between(self->random, 1, shape->dims[axis]) : shape->dims[axis];
    }
    index_into(self, operand, size_at(&self->input.shape, chosen_axis(self)));
}

static void row_indices(lw_proposal *self, lw_operand *operand) {
    const lw_shape *input = &self->input.shape;
    int64_t shared = lw_proposed(self, "batch_axes", 0);
    int64_t length = lw_between(self->random, 1, input->rank - shared);
    int64_t least = size_at(input, shared);
    for (int64_t i = 1; i < length; i++) {
        least = size_at(input, shared + i) < least ? size_at(input, shared + i) : least;
    }
    operand->array.shape.rank = shared > 0 && shared < input->rank ? (int)shared : 0;
    append(&operand->array.shape, lw_between(self->random, 1, 3));
    append(&operand->array.shape, length);
    index_into(self, operand, least);
    operand->array.dtype = LW_INT64;
}

static void element_updates(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = earlier(self, 1)->shape;
}

static void row_updates(lw_proposal *self, lw_operand *operand) {
    const lw_shape *indices = &earlier(self, 1)->shape;
    operand->array.shape = LW_SHAPE(size_at(indices, 0));
    for (int64_t axis = size_at(indices, -1); axis < self->input.shape.rank; axis++) {
        append(&operand->array.shape, self->input.shape.dims[axis]);
    }
}

static void off_and_on(lw_proposal *self, lw_operand *operand) {
    operand->array = (lw_array){lw_draw_dtype(self->random), LW_SHAPE(2), NULL};
}

static void sequence_lengths(lw_proposal *self, lw_operand *operand) {
    const lw_shape *input = &self->input.shape;
    operand->array.shape = LW_SHAPE(size_at(input, lw_proposed(self, "batch_axis", 1)));
    set_range(operand, LW_INT64, 1, (double)size_at(input, lw_proposed(self, "time_axis", 0)));
}

/* Recurrent layers. */

typedef struct cell_sizes {
    int64_t directions;
    int64_t hidden;
    int64_t gates; /* The rows of all of them. */
    int64_t batch;
    int64_t steps;
} cell_sizes;

static cell_sizes sizes_of_cell(const lw_proposal *self) {
    static const int64_t gates[] = {[LW_CELL_RNN] = 1, [LW_CELL_GRU] = 3, [LW_CELL_LSTM] = 4};
    const lw_recurrent_descriptor *cell = &self->layer.descriptor.as.recurrent;
    return (cell_sizes){cell->direction == LW_BIDIRECTIONAL ? 2 : 1, cell->hidden_size,
                        gates[cell->cell] * cell->hidden_size,
                        size_at(&self->input.shape, !cell->batch_first),
                        size_at(&self->input.shape, cell->batch_first)};
}

static void cell_weights(lw_proposal *self, lw_operand *operand) {
    cell_sizes cell = sizes_of_cell(self);
    bool is_first = self->layer.input_count == 1;
    operand->array.shape = LW_SHAPE(cell.directions, cell.gates,
                                    is_first ? size_at(&self->input.shape, 2) : cell.hidden);
    set_range(operand, self->input.dtype, -1, 1);
}

static void cell_bias(lw_proposal *self, lw_operand *operand) {
    cell_sizes cell = sizes_of_cell(self);
    operand->array.shape = LW_SHAPE(cell.directions, 2 * cell.gates);
}

static void cell_lengths(lw_proposal *self, lw_operand *operand) {
    cell_sizes cell = sizes_of_cell(self);
    operand->array.shape = LW_SHAPE(cell.batch);
    set_range(operand, LW_INT32, 1, (double)cell.steps);
}

static void cell_state(lw_proposal *self, lw_operand *operand) {
    cell_sizes cell = sizes_of_cell(self);
    operand->array.shape = lw_proposed(self, "batch_first", 0)
                               ? LW_SHAPE(cell.batch, cell.directions, cell.hidden)
                               : LW_SHAPE(cell.directions, cell.batch, cell.hidden);
}

static void peepholes(lw_proposal *self, lw_operand *operand) {
    cell_sizes cell = sizes_of_cell(self);
    operand->array.shape = LW_SHAPE(cell.directions, 3 * cell.hidden);
}

/* Attention and sampling. */

static void keys(lw_proposal *self, lw_operand *operand) {
    lw_shape *shape = &operand->array.shape;
    if (shape->rank == 4) {
        shape->dims[1] = lw_one_in(self->random, 3) ? 1 : shape->dims[1];
        shape->dims[2] = lw_one_in(self->random, 2) ? lw_draw_size(self->random) : shape->dims[2];
    }
}

static void attention_mask(lw_proposal *self, lw_operand *operand) {
    operand->array.shape =
        LW_SHAPE(size_at(&self->input.shape, -2), size_at(&earlier(self, 1)->shape, -2));
    operand->array.dtype = lw_one_in(self->random, 2) ? LW_BOOL : self->input.dtype;
}

static void grid(lw_proposal *self, lw_operand *operand) {
    lw_shape *shape = &operand->array.shape;
    for (int axis = 1; axis < shape->rank; axis++) {
        shape->dims[axis] = axis < shape->rank - 1 ? lw_between(self->random, 1, 4) : axis - 1;
    }
    set_range(operand, self->input.dtype, -1.5, 1.5);
}

static void regions(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = LW_SHAPE(lw_between(self->random, 1, 2), 4);
    set_range(operand, self->input.dtype, 0, (double)size_at(&self->input.shape, -1));
}

static void region_samples(lw_proposal *self, lw_operand *operand) {
    operand->array.shape = LW_SHAPE(size_at(&earlier(self, 1)->shape, 0));
    set_range(operand, LW_INT64, 0, (double)size_at(&self->input.shape, 0) - 1);
}

enum {
    ANY_KIND = LW_KIND_COUNT,
};

/* The first row whose glob fits the role applies. An optional operand without a row is left out. */
static const struct row {
    int kind;
    const char *role;
    shaper *shape;
} rows[] = {
    {LW_KIND_CONV, "bias", conv_bias},
    {LW_KIND_CONV_TRANSPOSE, "bias", conv_bias},
    {LW_KIND_QUANTISED_CONV, "bias", code_bias},
    {LW_KIND_DENSE, "weights", dense_weights},
    {LW_KIND_DENSE, "bias", dense_bias},
    {LW_KIND_MATMUL, "b", factor},
    {LW_KIND_QUANTISED_MATMUL, "b", factor},
    {LW_KIND_QUANTISED_MATMUL, "bias", NULL},
    {LW_KIND_EINSUM, "b", lettered},
    {LW_KIND_LAYER_NORM, "*", from_axis},
    {LW_KIND_PRELU, "slope", narrower},
    {LW_KIND_CONCAT, "inputs", joined},
    {LW_KIND_STACK, "inputs", same},
    {LW_KIND_WHERE, "*", choice},
    {LW_KIND_COMPRESS, "condition", conditions},
    {LW_KIND_RANGE, "*", scalar},
    {LW_KIND_QUANTISE, "scale", scale},
    {LW_KIND_DEQUANTISE, "scale", scale},
    {LW_KIND_GATHER, "indices", slice_indices},
    {LW_KIND_GATHER_ELEMENTS, "indices", element_indices},
    {LW_KIND_SCATTER_ELEMENTS, "indices", element_indices},
    {LW_KIND_SCATTER_ELEMENTS, "updates", element_updates},
    {LW_KIND_GATHER_ND, "indices", row_indices},
    {LW_KIND_SCATTER_ND, "indices", row_indices},
    {LW_KIND_SCATTER_ND, "updates", row_updates},
    {LW_KIND_ONE_HOT, "values", off_and_on},
    {LW_KIND_REVERSE_SEQUENCE, "lengths", sequence_lengths},
    {LW_KIND_RECURRENT, "weights", cell_weights},
    {LW_KIND_RECURRENT, "recurrence", cell_weights},
    {LW_KIND_RECURRENT, "bias", cell_bias},
    {LW_KIND_RECURRENT, "lengths", cell_lengths},
    {LW_KIND_RECURRENT, "peepholes", peepholes},
    {LW_KIND_RECURRENT, "*", cell_state},
    {LW_KIND_ATTENTION, "key", keys},
    {LW_KIND_ATTENTION, "value", element_updates},
    {LW_KIND_ATTENTION, "mask", attention_mask},
    {LW_KIND_ATTENTION, "*", NULL},
    {LW_KIND_GRID_SAMPLE, "grid", grid},
    {LW_KIND_ROI_ALIGN, "regions", regions},
    {LW_KIND_ROI_ALIGN, "indices", region_samples},
    {LW_KIND_CONV, "weights", kernels},
    {LW_KIND_CONV_TRANSPOSE, "weights", kernels},
    {LW_KIND_QUANTISED_CONV, "weights", kernels},
    {ANY_KIND, "zero_point", own_zero_point},
    {ANY_KIND, "*_zero_point", zero_point},
    {ANY_KIND, "*_scale", scale},
    {ANY_KIND, "scale", per_channel},
    {ANY_KIND, "bias", per_channel},
    {ANY_KIND, "mean", per_channel},
    {ANY_KIND, "variance", variance},
    {ANY_KIND, "b", broadcast},
};

static shaper *shaper_of(lw_kind kind, const char *role) {
    for (const struct row *row = rows; row < rows + LW_COUNT(rows); row++) {
        if ((row->kind == ANY_KIND || row->kind == (int)kind) && lw_name_matches(row->role, role)) {
            return row->shape;
        }
    }
    return NULL;
}

/* A tensor that could stand for the operand, which makes a square, a residual or a shared scale. */
static int find_alike(const lw_proposal *self, const lw_operand *operand) {
    for (int place = 0; place < (int)self->sketch->tensor_count; place++) {
        const lw_sketch_tensor *tensor = &self->sketch->tensors[place];
        if (tensor->content == operand->content && operand->content != LW_CONTENT_RANGE &&
            tensor->array.dtype == operand->array.dtype &&
            lw_shape_equal(&tensor->array.shape, &operand->array.shape)) {
            return place;
        }
    }
    return LW_NO_TENSOR;
}

static bool follows(const lw_proposal *self, lw_kind kind) {
    const lw_sketch_layer *before = lw_sketch_producer(self->sketch, self->layer.inputs[0]);
    return before != NULL && before->descriptor.kind == kind;
}

/* Optimisers fuse a layer into one on codes only if all of its operands are dequantised. */
static lw_status add_dequantised(lw_proposal *self, lw_operand operand, bool is_constant,
                                 int *place) {
    lw_dtype dtype = is_constant && !lw_one_in(self->random, 3) ? LW_INT8 : LW_UINT8;
    lw_sketch_layer layer = {lw_descriptor_default(LW_KIND_DEQUANTISE), {0}, 3, {0}, 1};
    lw_operand codes = operand;
    lw_operand step = {.array.dtype = LW_FLOAT32, .content = LW_CONTENT_SCALE};
    lw_operand zero = {0};
    set_range(&codes, dtype, lw_dtype_describe(dtype)->lowest, lw_dtype_describe(dtype)->highest);
    zero_point_of(self, &zero, dtype);
    LW_TRY(lw_draw_tensor(self, "codes", codes, is_constant, &layer.inputs[0]));
    LW_TRY(lw_draw_tensor(self, "scale", step, true, &layer.inputs[1]));
    LW_TRY(lw_draw_tensor(self, "zero_point", zero, true, &layer.inputs[2]));
    LW_TRY(lw_sketch_add_tensor(self->sketch, self->arena, "output",
                                (lw_sketch_tensor){.array = operand.array}, place));
    layer.outputs[0] = *place;
    return lw_sketch_add_layer(self->sketch, &layer);
}

static bool draw_constancy(lw_proposal *self, const lw_operand *operand) {
    if (self->pattern != NULL) {
        const lw_tensor *real = lw_layer_input(self->pattern, self->layer.input_count);
        return real != NULL && lw_tensor_get_role(real) == LW_TENSOR_CONSTANT;
    }
    return !lw_one_in(self->random, operand->content == LW_CONTENT_ANY ? 3 : 10);
}

static lw_status add_operand(lw_proposal *self, const char *role, shaper *shape, int *place) {
    lw_operand operand = {.array = self->input};
    shape(self, &operand);
    bool is_constant = draw_constancy(self, &operand);
    *place = lw_one_in(self->random, operand.content == LW_CONTENT_SCALE ? 2 : 5)
                 ? find_alike(self, &operand)
                 : LW_NO_TENSOR;
    if (*place != LW_NO_TENSOR) {
        return LW_OK;
    }
    bool is_coded = follows(self, LW_KIND_DEQUANTISE) && operand.array.dtype == LW_FLOAT32 &&
                    operand.content == LW_CONTENT_ANY && strcmp(role, "bias") != 0;
    return is_coded ? add_dequantised(self, operand, is_constant, place)
                    : lw_draw_tensor(self, role, operand, is_constant, place);
}

static bool is_given(lw_proposal *self, lw_slot slot, const char *role) {
    size_t position = self->layer.input_count;
    if (self->pattern != NULL) {
        return position < lw_layer_data_input_count(self->pattern) &&
               lw_layer_input(self->pattern, position) != NULL;
    }
    if (slot.repeats) {
        return position < 2 || (position < 4 && lw_one_in(self->random, 8));
    }
    bool is_of_codes = lw_name_matches("*_scale", role) || lw_name_matches("output_*", role);
    return !slot.optional || (is_of_codes ? self->has_scales : !lw_one_in(self->random, 4));
}

/* Codes are nearly always read with the parameters that they were made with. */
static void share_parameters(lw_proposal *self) {
    const lw_sketch_layer *before = lw_sketch_producer(self->sketch, self->layer.inputs[0]);
    self->layer.descriptor.as.dequantise.axis = before->descriptor.as.quantise.axis;
    for (; self->layer.input_count < before->input_count; self->layer.input_count++) {
        self->layer.inputs[self->layer.input_count] = before->inputs[self->layer.input_count];
    }
}

lw_status lw_draw_operands(lw_proposal *self) {
    lw_sketch_layer *layer = &self->layer;
    lw_kind kind = layer->descriptor.kind;
    if (kind == LW_KIND_DEQUANTISE && follows(self, LW_KIND_QUANTISE) &&
        !lw_one_in(self->random, 12)) {
        share_parameters(self);
        return LW_OK;
    }
    self->has_scales = lw_one_in(self->random, 2);
    for (; layer->input_count < LW_SKETCH_PORTS; layer->input_count++) {
        lw_slot slot = lw_signature_slot(lw_kind_describe(kind)->inputs, layer->input_count);
        char role[32];
        snprintf(role, sizeof role, "%.*s", (int)slot.name_length, slot.name);
        shaper *shape = shaper_of(kind, role);
        bool is_there =
            slot.name_length > 0 && (shape != NULL || !slot.optional) && is_given(self, slot, role);
        if (!is_there && (slot.name_length == 0 || slot.repeats)) {
            break;
        }
        int *place = &layer->inputs[layer->input_count];
        *place = LW_NO_TENSOR;
        LW_TRY(is_there ? add_operand(self, role, shape != NULL ? shape : narrower, place) : LW_OK);
    }
    return LW_OK;
}
