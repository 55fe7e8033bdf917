/* The canonical form and the comparer, on a convolution with a batch norm and its foldings. */
#include "../support/support.h"

#include "canon/comparer.h"
#include "diff/changes/weight_limits.h"

#include <math.h>

enum {
    CHANNELS = 4,
    WIDTH = CHANNELS * 3 * 3,
    COUNT = CHANNELS * WIDTH,
};

static const float gains[CHANNELS] = {0.5F, 1, 1.5F, 2};
static const float shifts[CHANNELS] = {1, -1, 0.25F, 0};
static const float means[CHANNELS] = {0.1F, 0.2F, -0.3F, 0.4F};
static const float variances[CHANNELS] = {0.01F, 0.1F, 1, 3};

typedef struct model {
    float weights[COUNT];
    float bias[CHANNELS];
    double epsilon; /* 0 for no batch norm. */
    int64_t pad;
    bool pads_apart; /* In a layer of their own. */
    bool turns;      /* It swaps height and width after the convolution. */
} model;

static model unfolded(void) {
    model self = {.epsilon = 1e-3, .pad = 1};
    for (size_t i = 0; i < COUNT; i++) {
        self.weights[i] = sinf((float)(i * i % 1009));
    }
    return self;
}

static model folded(double epsilon) {
    model self = unfolded();
    self.epsilon = 0;
    for (size_t channel = 0; channel < CHANNELS; channel++) {
        float factor = gains[channel] / sqrtf(variances[channel] + (float)epsilon);
        self.bias[channel] = shifts[channel] - means[channel] * factor;
        for (size_t i = 0; i < WIDTH; i++) {
            self.weights[channel * WIDTH + i] *= factor;
        }
    }
    return self;
}

static void add_norm(lw_builder *builder, double epsilon) {
    const char *names[] = {"c", "gains", "shifts", "means", "variances"};
    const float *numbers[] = {NULL, gains, shifts, means, variances};
    for (size_t i = 1; i < LW_COUNT(names); i++) {
        add_constant(builder, names[i], LW_FLOAT32, LW_SHAPE(CHANNELS), numbers[i]);
    }
    lw_descriptor norm = lw_descriptor_default(LW_KIND_BATCH_NORM);
    norm.as.batch_norm.epsilon = epsilon;
    add_layer(builder, "norm", norm, (lw_names){names, LW_COUNT(names)}, LW_NAMES("n"));
}

static lw_network *build(const model *self) {
    lw_builder *builder = new_builder();
    int64_t pad = self->pad;
    int64_t own = self->pads_apart ? 0 : pad;
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1, CHANNELS, 5, 5));
    add_constant(builder, "w", LW_FLOAT32, LW_SHAPE(CHANNELS, CHANNELS, 3, 3), self->weights);
    add_constant(builder, "b", LW_FLOAT32, LW_SHAPE(CHANNELS), self->bias);
    lw_descriptor padding = lw_descriptor_default(LW_KIND_PAD);
    padding.as.pad.pads = LW_INTS(0, 0, pad, pad, 0, 0, pad, pad);
    add_layer(builder, "pad", self->pads_apart ? padding : lw_descriptor_default(LW_KIND_COPY),
              LW_NAMES("x"), LW_NAMES("p"));
    lw_descriptor conv = lw_descriptor_default(LW_KIND_CONV);
    conv.as.conv.pads = LW_INTS(own, own, own, own);
    add_layer(builder, "conv", conv, LW_NAMES("p", "w", "b"), LW_NAMES("c"));
    if (self->epsilon > 0) {
        add_norm(builder, self->epsilon);
    }
    lw_descriptor turn = lw_descriptor_default(LW_KIND_PERMUTE);
    turn.as.permute.order = LW_INTS(0, 1, 3, 2);
    add_layer(builder, "turn", self->turns ? turn : lw_descriptor_default(LW_KIND_COPY),
              LW_NAMES(self->epsilon > 0 ? "n" : "c"), LW_NAMES("y"));
    return finish(builder, "y");
}

/* Gives the count of differences over all nodes, and the first. Its text is freed. */
static size_t compare(const model *a, const model *b, lw_node_difference *first, char field[64]) {
    lw_network *networks[] = {build(a), build(b)};
    lw_outline sides[2];
    lw_arena arena = {0};
    for (size_t side = 0; side < 2; side++) {
        ASSERT_OK(lw_outline_open(&sides[side], networks[side], LW_OUTLINE_REAL, &error));
    }
    ASSERT_OK(lw_outlines_match(sides, &error));
    lw_comparer comparer = {.sides = sides, .limits = lw_usual_weight_limits(), .arena = &arena};
    ck_assert_uint_eq(sides[0].nodes.count, 3);
    ck_assert_uint_eq(sides[1].nodes.count, 3);
    for (size_t i = 0; i < sides[0].nodes.count; i++) {
        const lw_node *node = lw_outline_node(&sides[0], i);
        ck_assert_ptr_nonnull(node->partner);
        lw_compare_nodes(&comparer, node, node->partner);
    }
    size_t count = comparer.differences.count;
    if (count > 0) {
        *first = *(lw_node_difference *)comparer.differences.items;
        snprintf(field, 64, "%s", first->worded.field);
    }
    lw_comparer_close(&comparer);
    lw_arena_free(&arena);
    for (size_t side = 0; side < 2; side++) {
        lw_outline_close(&sides[side]);
        lw_network_free(networks[side]);
    }
    return count;
}

/* Asserts the first difference, in both orders of the sides. */
static lw_node_difference expect(model a, model b, lw_difference_type type, const char *field) {
    lw_node_difference found[2] = {0};
    const model *sides[] = {&a, &b};
    for (size_t side = 0; side < 2; side++) {
        char named[64] = "";
        ck_assert_uint_gt(compare(sides[side], sides[!side], &found[side], named), 0);
        ck_assert_int_eq(found[side].type, type);
        ck_assert_str_eq(named, field);
    }
    return found[0];
}

START_TEST(folding_a_norm_and_a_pad_is_no_difference) {
    model a = unfolded();
    model b = folded(a.epsilon);
    a.pads_apart = true;
    lw_node_difference found;
    char field[64];
    ck_assert_uint_eq(compare(&a, &b, &found, field), 0);
}

START_TEST(a_pad_is_a_field_wherever_it_is_written) {
    model b = unfolded();
    b.pad = 2;
    b.pads_apart = _i == 1;
    expect(unfolded(), b, LW_DIFFERS_IN_FIELD, "pads");
}

START_TEST(an_epsilon_is_found_in_folded_weights) {
    lw_node_difference found = expect(unfolded(), folded(1e-5), LW_DIFFERS_IN_EPSILON, "epsilon");
    ck_assert(!found.is_implied[0] && found.is_implied[1]);
}

START_TEST(one_element_off_by_a_ten_thousandth_is_counted) {
    model b = folded(1e-3);
    b.weights[7] *= 1.0001F;
    lw_node_difference found = expect(unfolded(), b, LW_DIFFERS_IN_WEIGHT, "weights");
    ck_assert(found.is_matrix);
    ck_assert_uint_eq(found.gap.differing, 1);
}

START_TEST(a_bias_is_told_from_the_weights) {
    model b = folded(1e-3);
    b.bias[2] += 0.01F;
    lw_node_difference found = expect(unfolded(), b, LW_DIFFERS_IN_WEIGHT, "bias");
    ck_assert(found.is_bias);
    ck_assert_uint_eq(found.gap.differing, 1);
}

START_TEST(a_factor_on_a_channel_is_told_from_other_numbers) {
    model b = folded(1e-3);
    for (size_t i = 0; i < WIDTH; i++) {
        b.weights[WIDTH + i] *= 2;
    }
    lw_gap gap = expect(folded(1e-3), b, LW_DIFFERS_IN_WEIGHT, "weights").gap;
    ck_assert(gap.is_only_rescaled);
    ck_assert_uint_eq(gap.rescaled_rows, 1);
}

static float to_half(float value) {
    return (float)lw_dtype_round(LW_FLOAT16, value);
}

static float to_grid(float value) {
    return roundf(value * 127) / 127;
}

START_TEST(rounding_is_proven_and_hides_no_change) {
    model a = unfolded();
    a.epsilon = 0;
    model b = a;
    for (size_t i = 0; i < COUNT; i++) {
        b.weights[i] = (_i == 0 ? to_half : to_grid)(a.weights[i]);
    }
    lw_gap gap = expect(a, b, LW_DIFFERS_BY_ROUNDING, "weights").gap;
    ck_assert(gap.is_proven);
    ck_assert_int_eq(gap.rounded_side, 1);
    ck_assert_int_eq(gap.rounding, _i == 0 ? LW_WEIGHT_NARROWED : LW_WEIGHT_QUANTISED);
    b.weights[40] = (_i == 0 ? to_half : to_grid)(a.weights[40] + 0.02F);
    ck_assert_uint_eq(expect(a, b, LW_DIFFERS_IN_WEIGHT, "weights").gap.differing, 1);
}

START_TEST(a_permute_is_an_order_of_the_next_operand) {
    model b = unfolded();
    b.turns = true;
    expect(unfolded(), b, LW_DIFFERS_IN_AXIS_ORDER, "source axis order");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, folding_a_norm_and_a_pad_is_no_difference);
    tcase_add_loop_test(tests, a_pad_is_a_field_wherever_it_is_written, 0, 2);
    tcase_add_test(tests, an_epsilon_is_found_in_folded_weights);
    tcase_add_test(tests, one_element_off_by_a_ten_thousandth_is_counted);
    tcase_add_test(tests, a_bias_is_told_from_the_weights);
    tcase_add_test(tests, a_factor_on_a_channel_is_told_from_other_numbers);
    tcase_add_loop_test(tests, rounding_is_proven_and_hides_no_change, 0, 2);
    tcase_add_test(tests, a_permute_is_an_order_of_the_next_operand);
}
