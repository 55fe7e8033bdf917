/* The Check interface to `exercise`, on a toy backend with kernels of its own. Ten bugs are planted
 * in it, one at a time. */
#include "../support/support.h"

#include <layerwalk/check.h>

#include <math.h>
#include <stdlib.h>

typedef enum bug {
    FIXED_SLOPE,
    GELU_BY_TANH,
    TIES_AWAY,
    SWAPPED_OPERANDS,
    INTEGERS_AS_FLOATS,
    LAST_AXIS_ALWAYS,
    DROPPED_BIAS,
    IGNORED_ALPHA,
    FLIPPED_KERNEL,
    COUNTED_PADS,
    NO_BUG,
} bug;

/* The operator or the type that each is in, and what the report must say of it. */
static const char *const findings[NO_BUG][2] = {
    [FIXED_SLOPE] = {"LeakyRelu", "as if alpha were 0.01"},
    [GELU_BY_TANH] = {"Gelu", "as if function were gelu_tanh"},
    [TIES_AWAY] = {"Round", "away"},
    [SWAPPED_OPERANDS] = {"Sub", "swapped"},
    [INTEGERS_AS_FLOATS] = {"int32", "computes integers as floats"},
    [LAST_AXIS_ALWAYS] = {"Softmax", "as if axis were"},
    [DROPPED_BIAS] = {"Gemm", "drops the bias"},
    [IGNORED_ALPHA] = {"Gemm", "as if alpha were 1"},
    [FLIPPED_KERNEL] = {"Conv", "flipped"},
    [COUNTED_PADS] = {"AveragePool", "as if count_pads were true"},
};

static const char supported[] =
    "<specification version='1'>"
    "<only source-op='Relu|LeakyRelu|Gelu|Round|Add|Sub|Softmax|Gemm|Conv|AveragePool'>"
    "<input index='0' dtype='float32|int32'/></only>"
    "<every kind='pool' rounding='floor'/><every kind='softmax' flatten='false'/>"
    "</specification>";

/* One element of a layer's result is computed at a time. */
typedef struct element {
    bug planted;
    const lw_descriptor *descriptor;
    const lw_array *inputs[3];
    lw_shape place; /* Its index on each axis. */
} element;

static lw_shape place_of(size_t index, const lw_shape *shape) {
    lw_shape place = *shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        place.dims[axis] = (int64_t)index % shape->dims[axis];
        index /= (size_t)shape->dims[axis];
    }
    return place;
}

/* The array is broadcast. */
static double at(const lw_array *array, lw_shape place) {
    int64_t index = 0;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        int64_t size = array->shape.dims[axis];
        index = index * size + (size > 1 ? place.dims[place.rank - array->shape.rank + axis] : 0);
    }
    return lw_array_get(array, (size_t)index);
}

static double activate(const element *self) {
    const lw_activation_descriptor *activation = &self->descriptor->as.activation;
    double x = at(self->inputs[0], self->place);
    if (activation->function == LW_ACTIVATION_RELU) {
        return fmax(x, 0);
    }
    if (activation->function == LW_ACTIVATION_LEAKY_RELU) {
        return x > 0 ? x : x * (self->planted == FIXED_SLOPE ? 0.01 : activation->alpha);
    }
    bool by_tanh = activation->function == LW_ACTIVATION_GELU_TANH || self->planted == GELU_BY_TANH;
    return x / 2 *
           (1 + (by_tanh ? tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)) : erf(x / sqrt(2))));
}

static double round_off(const element *self) {
    double x = at(self->inputs[0], self->place);
    return self->planted == TIES_AWAY ? round(x) : nearbyint(x);
}

static double combine(const element *self) {
    double a = at(self->inputs[0], self->place);
    double b = at(self->inputs[1], self->place);
    if (self->descriptor->as.arithmetic.operation == LW_ARITHMETIC_SUBTRACT) {
        a = self->planted == SWAPPED_OPERANDS ? -a : a;
        b = self->planted == SWAPPED_OPERANDS ? b : -b;
    }
    return self->planted == INTEGERS_AS_FLOATS ? (float)a + (float)b : a + b;
}

static double softmax(const element *self) {
    const lw_array *input = self->inputs[0];
    int64_t axis = self->planted == LAST_AXIS_ALWAYS ? input->shape.rank - 1
                                                     : self->descriptor->as.softmax.axis;
    lw_shape other = self->place;
    double sum = 0;
    for (other.dims[axis] = 0; other.dims[axis] < input->shape.dims[axis]; other.dims[axis]++) {
        sum += exp(at(input, other) - at(input, self->place));
    }
    return 1 / sum;
}

static double multiply(const element *self) {
    const lw_dense_descriptor *dense = &self->descriptor->as.dense;
    int64_t row = self->place.dims[0];
    int64_t column = self->place.dims[1];
    double sum = 0;
    for (int64_t k = 0; k < self->inputs[0]->shape.dims[!dense->transpose_input]; k++) {
        sum += at(self->inputs[0], dense->transpose_input ? LW_SHAPE(k, row) : LW_SHAPE(row, k)) *
               at(self->inputs[1],
                  dense->transpose_weights ? LW_SHAPE(column, k) : LW_SHAPE(k, column));
    }
    bool has_bias = self->inputs[2] != NULL && self->planted != DROPPED_BIAS;
    return (self->planted == IGNORED_ALPHA ? 1 : dense->alpha) * sum +
           (has_bias ? dense->beta * at(self->inputs[2], self->place) : 0);
}

/* Moves `place` to the input's cell under one of a window's. False if that is a pad. */
static bool find_cell(const element *self, const lw_ints geometry[3], const lw_shape *cell,
                      lw_shape *place) {
    bool is_inside = true;
    for (int axis = 2; axis < place->rank; axis++) {
        place->dims[axis] = self->place.dims[axis] * geometry[0].values[axis - 2] +
                            cell->dims[axis] * geometry[1].values[axis - 2] -
                            geometry[2].values[axis - 2];
        is_inside &=
            place->dims[axis] >= 0 && place->dims[axis] < self->inputs[0]->shape.dims[axis];
    }
    return is_inside;
}

static double convolve(const element *self) {
    const lw_conv_descriptor *conv = &self->descriptor->as.conv;
    const lw_ints geometry[] = {conv->strides, conv->dilations, conv->pads};
    const lw_shape *weights = &self->inputs[1]->shape;
    int64_t channel = self->place.dims[1];
    lw_shape window = *weights;
    window.dims[0] = 1;
    double sum = self->inputs[2] != NULL ? at(self->inputs[2], LW_SHAPE(channel)) : 0;
    for (int64_t i = 0; i < lw_shape_count(&window); i++) {
        lw_shape cell = place_of((size_t)i, &window);
        lw_shape place = self->place;
        place.dims[1] =
            channel / (weights->dims[0] / conv->groups) * weights->dims[1] + cell.dims[1];
        bool is_inside = find_cell(self, geometry, &cell, &place);
        cell.dims[0] = channel;
        for (int axis = 2; self->planted == FLIPPED_KERNEL && axis < cell.rank; axis++) {
            cell.dims[axis] = weights->dims[axis] - 1 - cell.dims[axis];
        }
        sum += is_inside ? at(self->inputs[0], place) * at(self->inputs[1], cell) : 0;
    }
    return sum;
}

static double average(const element *self) {
    const lw_pool_descriptor *pool = &self->descriptor->as.pool;
    const lw_ints geometry[] = {pool->strides, pool->dilations, pool->pads};
    lw_shape window = self->place;
    for (int axis = 0; axis < window.rank; axis++) {
        window.dims[axis] = axis < 2 ? 1 : pool->size.values[axis - 2];
    }
    double sum = 0;
    double count = 0;
    for (int64_t i = 0; i < lw_shape_count(&window); i++) {
        lw_shape cell = place_of((size_t)i, &window);
        lw_shape place = self->place;
        bool is_inside = find_cell(self, geometry, &cell, &place);
        sum += is_inside ? at(self->inputs[0], place) : 0;
        count += is_inside || pool->count_pads || self->planted == COUNTED_PADS;
    }
    return sum / count;
}

static double (*const kernels[LW_KIND_COUNT])(const element *) = {
    [LW_KIND_ACTIVATION] = activate, [LW_KIND_UNARY] = round_off, [LW_KIND_ARITHMETIC] = combine,
    [LW_KIND_SOFTMAX] = softmax,     [LW_KIND_DENSE] = multiply,  [LW_KIND_CONV] = convolve,
    [LW_KIND_POOL] = average,
};

/* `values` is by tensor id. */
static lw_status run_layer(bug planted, const lw_layer *layer, lw_array *values, lw_error *error) {
    element next = {.planted = planted, .descriptor = lw_layer_descriptor(layer)};
    for (size_t i = 0; i < LW_COUNT(next.inputs); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        const lw_array *constant = input != NULL ? lw_tensor_constant(input) : NULL;
        next.inputs[i] =
            constant != NULL || input == NULL ? constant : &values[lw_tensor_id(input)];
    }
    const lw_tensor *output = lw_layer_output(layer, 0);
    lw_array *result = &values[lw_tensor_id(output)];
    *result = (lw_array){lw_tensor_dtype(output), *lw_tensor_shape(output), NULL};
    LW_TRY(lw_array_allocate(result, error));
    for (size_t i = 0; i < lw_array_count(result); i++) {
        next.place = place_of(i, &result->shape);
        lw_array_set(result, i, kernels[lw_layer_kind(layer)](&next));
    }
    return LW_OK;
}

static lw_status run_toy(void *planted, const lw_network *network, const lw_array *inputs,
                         lw_array *outputs, lw_error *error) {
    const lw_graph *graph = lw_network_graph(network);
    lw_array *values = calloc(lw_network_tensor_count(network), sizeof *values);
    lw_status status = values != NULL ? LW_OK : LW_NO_MEMORY(error);
    for (size_t i = 0; status == LW_OK && i < lw_graph_input_count(graph); i++) {
        lw_array *own = &values[lw_tensor_id(lw_graph_input(graph, i))];
        status = lw_array_convert(&inputs[i], inputs[i].dtype, own, error);
    }
    for (size_t i = 0; status == LW_OK && i < lw_graph_layer_count(graph); i++) {
        status = run_layer(*(bug *)planted, lw_graph_layer(graph, i), values, error);
    }
    for (size_t i = 0; status == LW_OK && i < lw_graph_output_count(graph); i++) {
        const lw_array *own = &values[lw_tensor_id(lw_graph_output(graph, i))];
        status = lw_array_convert(own, own->dtype, &outputs[i], error);
    }
    for (size_t id = 0; values != NULL && id < lw_network_tensor_count(network); id++) {
        lw_array_free(&values[id]);
    }
    free(values);
    return status;
}

static lw_specification *load_rules(const char *name, int number) {
    char file[64];
    snprintf(file, sizeof file, "%s-%d.xml", name, number);
    test_path path = scratch_path(file);
    FILE *stream = fopen(path.text, "w");
    ck_assert(stream != NULL && fputs(supported, stream) >= 0 && fclose(stream) == 0);
    lw_specification *specification = NULL;
    ASSERT_OK(lw_specification_load(path.text, &specification, &error));
    return specification;
}

START_TEST(a_healthy_backend_passes_the_loop) {
    lw_specification *rules = load_rules("healthy", _i);
    lw_own_backend toy = {.name = "toy", .run = run_toy, .self = &(bug){NO_BUG}};
    lw_exercise_options options = {.own = &toy, .specification = rules};
    lw_ck_assert_case(&options, _i);
    lw_specification_free(rules);
}
END_TEST

/* A case on which several mistakes give the same values may name another, so the loop goes on to
 * the first that names this one. No case may fail for another operator. */
START_TEST(a_planted_bug_is_found_and_explained) {
    const size_t most_cases = 2000;
    lw_specification *rules = load_rules("planted", _i);
    lw_own_backend toy = {.name = "toy", .run = run_toy, .self = &(bug){(bug)_i}};
    lw_exercise_options options = {.own = &toy, .specification = rules};
    lw_text report = {0};
    size_t number = 0;
    for (; strstr(lw_text_string(&report), findings[_i][1]) == NULL; number++) {
        ck_assert_msg(number < most_cases, "not found: %s", findings[_i][1]);
        lw_text_clear(&report);
        if (!lw_case_holds(&options, number, &report)) {
            ck_assert_msg(strstr(report.data, findings[_i][0]) != NULL, "%s", report.data);
        }
    }
    lw_text_free(&report);
    lw_specification_free(rules);
}
END_TEST

static lw_status refuse(void *status, const lw_network *network, const lw_array *inputs,
                        lw_array *outputs, lw_error *error) {
    (void)network;
    (void)inputs;
    (void)outputs;
    return *(lw_status *)status == LW_OK ? LW_OK
                                         : LW_FAIL(error, *(lw_status *)status, "not today");
}

START_TEST(a_refusal_passes_and_a_failure_does_not) {
    lw_status status = LW_ERROR_UNSUPPORTED;
    lw_own_backend idle = {.name = "idle", .run = refuse, .self = &status};
    lw_exercise_options options = {.own = &idle, .case_count = 5};
    lw_exercise_result *result = NULL;
    lw_text report = {0};
    lw_ck_assert_case(&options, 0);
    ASSERT_FAILS(lw_exercise(&options, &result, &error), "all 5 cases were refused");
    status = LW_ERROR_INVALID;
    ck_assert(!lw_case_holds(&options, 0, &report));
    ck_assert_ptr_nonnull(strstr(report.data, "idle: not today"));
    status = LW_OK;
    ck_assert(!lw_case_holds(&options, 0, &report));
    ck_assert_ptr_nonnull(strstr(report.data, "output 0 is missing"));
    lw_text_free(&report);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_healthy_backend_passes_the_loop, 0, 40);
    tcase_add_loop_test(tests, a_planted_bug_is_found_and_explained, 0, NO_BUG);
    tcase_add_test(tests, a_refusal_passes_and_a_failure_does_not);
}
