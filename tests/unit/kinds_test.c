/* What no ONNX file reaches: channels-last layouts, slice masks, fused activations; and the edges
 * of integer arithmetic. The expected values are worked out by hand, or come from the
 * channels-first kernels, which the conformance cases check. */
#include "../support/support.h"
#include "ops/op.h"

#include <layerwalk/cost.h>

#include <math.h>

enum {
    MOST_ELEMENTS = 512,
};

/* Builds one layer on inputs of unknown shape, and runs it. The caller frees the result. */
static lw_status evaluate(lw_descriptor descriptor, const lw_array *inputs, size_t count,
                          lw_array *result, lw_error *error) {
    static const char *const names[] = {"a", "b", "c"};
    const lw_array *operands[LW_COUNT(names)] = {0};
    lw_builder *builder = new_builder();
    for (size_t i = 0; i < count; i++) {
        add_input(builder, names[i], inputs[i].dtype, (lw_shape){.rank = LW_RANK_UNKNOWN});
        operands[i] = &inputs[i];
    }
    add_layer(builder, "layer", descriptor, (lw_names){names, count}, LW_NAMES("y"));
    lw_network *network = finish(builder, "y");
    lw_engine engine = {0};
    lw_arena scratch = {0};
    lw_call call;
    lw_status status =
        lw_call_execute(&call, lw_network_layer(network, 0), operands, &engine, &scratch, error);
    *result = status == LW_OK ? call.outputs[0] : (lw_array){0};
    lw_arena_free(&scratch);
    lw_network_free(network);
    return status;
}

static lw_array run(lw_descriptor descriptor, const lw_array *inputs, size_t count) {
    lw_array result;
    ASSERT_OK(evaluate(descriptor, inputs, count, &result, &error));
    return result;
}

/* 0, 1, 2 and so on; `storage` has MOST_ELEMENTS. */
static lw_array counting(lw_shape shape, float *storage) {
    for (size_t i = 0; i < MOST_ELEMENTS; i++) {
        storage[i] = (float)i;
    }
    return (lw_array){LW_FLOAT32, shape, storage};
}

static void assert_result(lw_array result, lw_shape shape, lw_floats values) {
    ck_assert(lw_shape_equal(&result.shape, &shape));
    ck_assert_uint_eq(lw_array_count(&result), values.count);
    for (size_t i = 0; i < values.count; i++) {
        ck_assert_double_eq(lw_array_get(&result, i), values.values[i]);
    }
    lw_array_free(&result);
}

static lw_array permuted(const lw_array *array, lw_ints order) {
    lw_descriptor permute = lw_descriptor_default(LW_KIND_PERMUTE);
    permute.as.permute.order = order;
    return run(permute, array, 1);
}

static void set_choice(lw_descriptor *descriptor, const char *field, int choice) {
    lw_field_set(descriptor, lw_kind_find_field(descriptor->kind, field),
                 (lw_field_value){.integer = choice});
}

/* `inputs` are the image, and weights or not. Weights become "ohwi" by `weight_order`. */
static void assert_layouts_agree(lw_descriptor descriptor, const lw_array *inputs, size_t count,
                                 lw_ints weight_order) {
    lw_array first = run(descriptor, inputs, count);
    lw_array expected = permuted(&first, LW_INTS(0, 2, 3, 1));
    lw_array moved[2] = {permuted(&inputs[0], LW_INTS(0, 2, 3, 1))};
    set_choice(&descriptor, "layout", LW_CHANNELS_LAST);
    if (count > 1) {
        moved[1] = permuted(&inputs[1], weight_order);
        set_choice(&descriptor, "weight_layout", LW_WEIGHTS_OHWI);
    }
    double values[4 * MOST_ELEMENTS];
    ck_assert_uint_le(lw_array_count(&expected), LW_COUNT(values));
    lw_array_read(&expected, 0, lw_array_count(&expected), values);
    assert_result(run(descriptor, moved, count), expected.shape,
                  (lw_floats){values, lw_array_count(&expected)});
    lw_array_free(&first);
    lw_array_free(&expected);
    lw_array_free(&moved[0]);
    lw_array_free(&moved[1]);
}

START_TEST(convolutions_honour_layouts) {
    float storage[MOST_ELEMENTS];
    int64_t groups = 1 << _i; /* The last is depthwise. */
    lw_array inputs[] = {counting(LW_SHAPE(2, 4, 5, 4), storage),
                         counting(LW_SHAPE(4, 4 / groups, 3, 2), storage)};
    lw_descriptor conv = lw_descriptor_default(LW_KIND_CONV);
    conv.as.conv.strides = LW_INTS(1, 2);
    conv.as.conv.pads = LW_INTS(1, 0, 2, 1);
    conv.as.conv.groups = groups;
    assert_layouts_agree(conv, inputs, 2, LW_INTS(0, 2, 3, 1));

    lw_descriptor transposed = lw_descriptor_default(LW_KIND_CONV_TRANSPOSE);
    transposed.as.conv_transpose.strides = LW_INTS(1, 2);
    transposed.as.conv_transpose.groups = groups;
    assert_layouts_agree(transposed, inputs, 2, LW_INTS(1, 2, 3, 0));
}
END_TEST

START_TEST(other_image_kinds_honour_layouts) {
    float storage[MOST_ELEMENTS];
    lw_array image = counting(LW_SHAPE(2, 8, 4, 6), storage);
    lw_descriptor layers[] = {
        lw_descriptor_default(LW_KIND_POOL),
        lw_descriptor_default(LW_KIND_GLOBAL_POOL),
        lw_descriptor_default(LW_KIND_RESIZE),
        lw_descriptor_default(LW_KIND_DEPTH_TO_SPACE),
        lw_descriptor_default(LW_KIND_SPACE_TO_DEPTH),
    };
    layers[0].as.pool.type = _i == 0 ? LW_POOL_MAX : LW_POOL_AVERAGE;
    layers[0].as.pool.size = LW_INTS(2, 3);
    layers[0].as.pool.padding = LW_PADDING_SAME_UPPER;
    layers[1].as.global_pool.type = layers[0].as.pool.type;
    layers[2].as.resize.method = _i == 0 ? LW_RESIZE_NEAREST : LW_RESIZE_LINEAR;
    layers[2].as.resize.sizes = LW_INTS(8, 3);
    layers[3].as.depth_to_space = (lw_depth_to_space_descriptor){.block_size = 2, .order = _i};
    layers[4].as.space_to_depth = (lw_space_to_depth_descriptor){.block_size = 2, .order = _i};
    for (size_t i = 0; i < LW_COUNT(layers); i++) {
        assert_layouts_agree(layers[i], &image, 1, (lw_ints){0});
    }
}
END_TEST

START_TEST(a_fused_activation_follows_the_bias) {
    float storage[MOST_ELEMENTS];
    float weight = 2;
    float bias = -3;
    lw_array inputs[] = {counting(LW_SHAPE(1, 1, 6), storage),
                         {LW_FLOAT32, LW_SHAPE(1, 1, 1), &weight},
                         {LW_FLOAT32, LW_SHAPE(1), &bias}};
    lw_descriptor conv = lw_descriptor_default(LW_KIND_CONV);
    conv.as.conv.activation = LW_ACTIVATION_CLIP;
    conv.as.conv.activation_beta = 6;
    assert_result(run(conv, inputs, 3), LW_SHAPE(1, 1, 6), LW_FLOATS(0, 0, 1, 3, 5, 6));
}
END_TEST

/* In numpy: x[-1, None, ..., ::-2] */
START_TEST(a_slice_honours_all_five_masks) {
    float storage[MOST_ELEMENTS];
    lw_array input = counting(LW_SHAPE(2, 2, 3), storage);
    lw_descriptor slice = lw_descriptor_default(LW_KIND_STRIDED_SLICE);
    slice.as.strided_slice = (lw_strided_slice_descriptor){
        .begin = LW_INTS(-1, 0, 0, 0),
        .end = LW_INTS(0, 0, 0, 0),
        .steps = LW_INTS(1, 1, 1, -2),
        .shrink_axis_mask = 1,
        .new_axis_mask = 2,
        .ellipsis_mask = 4,
        .begin_mask = 8,
        .end_mask = 8,
    };
    assert_result(run(slice, &input, 1), LW_SHAPE(1, 2, 2), LW_FLOATS(8, 6, 11, 9));
}
END_TEST

START_TEST(symmetric_padding_repeats_the_edge) {
    float storage[MOST_ELEMENTS];
    lw_array input = counting(LW_SHAPE(3), storage);
    lw_descriptor pad = lw_descriptor_default(LW_KIND_PAD);
    pad.as.pad.mode = LW_PAD_SYMMETRIC;
    pad.as.pad.pads = LW_INTS(2, 4);
    assert_result(run(pad, &input, 1), LW_SHAPE(9), LW_FLOATS(1, 0, 0, 1, 2, 2, 1, 0, 0));
}
END_TEST

START_TEST(integer_division_is_exact_and_never_traps) {
    int64_t dividends[] = {INT64_MAX, INT64_MIN, -7};
    int64_t divisors[] = {3, -1, 2};
    lw_array inputs[] = {{LW_INT64, LW_SHAPE(3), dividends}, {LW_INT64, LW_SHAPE(3), divisors}};
    lw_descriptor divide = lw_descriptor_default(LW_KIND_ARITHMETIC);
    divide.as.arithmetic.operation = LW_ARITHMETIC_DIVIDE;
    lw_array result = run(divide, inputs, 2);
    ck_assert_int_eq(lw_array_get_int(&result, 0), 3074457345618258602);
    ck_assert_int_eq(lw_array_get_int(&result, 1), INT64_MIN);
    ck_assert_int_eq(lw_array_get_int(&result, 2), -3);
    lw_array_free(&result);
    divisors[2] = 0;
    ASSERT_FAILS(evaluate(divide, inputs, 2, &result, &error),
                 "element 2 is an integer divided by 0");
}
END_TEST

START_TEST(nan_survives_maxima_wherever_it_stands) {
    float values[] = {1, 2, 3};
    values[_i] = NAN;
    lw_array input = {LW_FLOAT32, LW_SHAPE(1, 1, 3), values};
    lw_descriptor layers[] = {lw_descriptor_default(LW_KIND_POOL),
                              lw_descriptor_default(LW_KIND_GLOBAL_POOL),
                              lw_descriptor_default(LW_KIND_REDUCE)};
    layers[0].as.pool.size = LW_INTS(3);
    layers[2].as.reduce.operation = LW_REDUCE_MAX;
    for (size_t i = 0; i < LW_COUNT(layers); i++) {
        lw_array result = run(layers[i], &input, 1);
        ck_assert_double_nan(lw_array_get(&result, 0));
        lw_array_free(&result);
    }
}
END_TEST

START_TEST(inputs_that_do_not_fit_are_named) {
    float storage[MOST_ELEMENTS];
    int64_t index = 2;
    lw_array result;
    lw_array inputs[] = {counting(LW_SHAPE(2, 3, 4), storage),
                         counting(LW_SHAPE(1, 2, 3), storage)};
    ASSERT_FAILS(evaluate(lw_descriptor_default(LW_KIND_CONV), inputs, 2, &result, &error),
                 "the channels of input and weights differ: 3 and 2");
    ASSERT_FAILS(evaluate(lw_descriptor_default(LW_KIND_MATMUL), inputs, 2, &result, &error),
                 "the inner sizes of the product differ: 4 and 2");
    inputs[1] = (lw_array){LW_INT64, LW_SHAPE(1), &index};
    ASSERT_FAILS(evaluate(lw_descriptor_default(LW_KIND_GATHER), inputs, 2, &result, &error),
                 "indices has 2 for an axis of size 2");
}
END_TEST

START_TEST(space_to_batch_pads_and_batch_to_space_crops) {
    float cells[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    lw_array image = {LW_FLOAT32, LW_SHAPE(2, 1, 2, 3), cells};
    lw_descriptor split = lw_descriptor_default(LW_KIND_SPACE_TO_BATCH);
    split.as.space_to_batch.block_shape = LW_INTS(2, 2);
    split.as.space_to_batch.pads = LW_INTS(0, 1, 0, 0);
    lw_array batched = run(split, &image, 1);
    lw_descriptor join = lw_descriptor_default(LW_KIND_BATCH_TO_SPACE);
    join.as.batch_to_space.block_shape = LW_INTS(2, 2);
    join.as.batch_to_space.crops = LW_INTS(0, 1, 1, 0);
    assert_result(run(join, &batched, 1), LW_SHAPE(2, 1, 1, 3), LW_FLOATS(1, 2, 3, 7, 8, 9));
    assert_result(batched, LW_SHAPE(8, 1, 1, 2),
                  LW_FLOATS(0, 2, 0, 8, 1, 3, 7, 9, 0, 5, 0, 11, 4, 6, 10, 12));
    ASSERT_FAILS(evaluate(join, &image, 1, &batched, &error), "does not divide the input");

    float storage[MOST_ELEMENTS];
    image = counting(LW_SHAPE(4, 3, 2, 5), storage);
    assert_layouts_agree(split, &image, 1, (lw_ints){0});
    assert_layouts_agree(join, &image, 1, (lw_ints){0});
}
END_TEST

START_TEST(channel_statistics_match_arithmetic) {
    float cells[] = {3, 0, 4, 0};
    lw_array image = {LW_FLOAT32, LW_SHAPE(1, 2, 1, 2), cells};
    lw_descriptor moments = lw_descriptor_default(LW_KIND_GLOBAL_MOMENTS);
    assert_result(run(moments, &image, 1), LW_SHAPE(1, 2, 2, 1), LW_FLOATS(1.5, 2.25, 2, 4));

    lw_descriptor scale = lw_descriptor_default(LW_KIND_SCALE_BIAS);
    scale.as.scale_bias.biases = LW_FLOATS(10);
    lw_array inputs[] = {image, {LW_FLOAT32, LW_SHAPE(2), (float[]){2, -1}}};
    assert_result(run(scale, inputs, 2), image.shape, LW_FLOATS(16, 10, 6, 10));
    scale.as.scale_bias.scales = LW_FLOATS(2, -1);

    lw_descriptor norm = lw_descriptor_default(LW_KIND_LP_NORM);
    assert_result(run(norm, &image, 1), image.shape, LW_FLOATS(0.6F, 0, 0.8F, 0));
    norm.as.lp_norm.epsilon = 64;
    assert_result(run(norm, &image, 1), image.shape, LW_FLOATS(0.375, 0, 0.5, 0));

    lw_descriptor response = lw_descriptor_default(LW_KIND_LOCAL_RESPONSE_NORM);
    response.as.local_response_norm = (lw_local_response_norm_descriptor){
        .channel_type = _i, .size = 3, .alpha = 1, .beta = 1, .k = 7};
    assert_result(run(response, &image, 1), image.shape,
                  _i == LW_ACROSS_CHANNELS ? LW_FLOATS(3.0F / 32, 0, 4.0F / 32, 0)
                                           : LW_FLOATS(3.0F / 16, 0, 4.0F / 23, 0));

    float storage[MOST_ELEMENTS];
    image = counting(LW_SHAPE(3, 2, 4, 5), storage);
    lw_descriptor groups = lw_descriptor_default(LW_KIND_GROUP_NORM);
    groups.as.group_norm.groups = 1 + _i;
    lw_descriptor layers[] = {moments, scale, norm, response, groups};
    for (size_t i = 0; i < LW_COUNT(layers); i++) {
        assert_layouts_agree(layers[i], &image, 1, (lw_ints){0});
    }
}
END_TEST

START_TEST(a_dense_layer_cuts_its_input_into_rows) {
    float storage[MOST_ELEMENTS];
    lw_array inputs[] = {counting(LW_SHAPE(2, 3, 2), storage),
                         {LW_FLOAT32, LW_SHAPE(4, 1), (float[]){1, 1, 1, 1}}};
    lw_descriptor dense = lw_descriptor_default(LW_KIND_DENSE);
    dense.as.dense.rows = LW_ROWS_FLATTENED;
    assert_result(run(dense, inputs, 2), LW_SHAPE(3, 1), LW_FLOATS(6, 22, 38));

    lw_array result;
    inputs[0].shape = LW_SHAPE(2, 3);
    ASSERT_FAILS(evaluate(dense, inputs, 2, &result, &error), "6 elements make no rows of 4");
}
END_TEST

START_TEST(linear_attention_has_a_cost_without_giving_out_its_state) {
    lw_builder *builder = new_builder();
    add_input(builder, "key", LW_FLOAT32, LW_SHAPE(3, 5, 8));
    add_input(builder, "value", LW_FLOAT32, LW_SHAPE(3, 5, 14));
    lw_descriptor attention = lw_descriptor_default(LW_KIND_LINEAR_ATTENTION);
    attention.as.linear_attention.heads = 2;
    attention.as.linear_attention.key_heads = 2;
    add_layer(builder, NULL, attention, LW_NAMES("key", "key", "value"), LW_NAMES("y"));
    lw_network *network = finish(builder, "y");
    lw_cost cost = lw_layer_cost(network, lw_network_layer(network, 0));
    ck_assert_double_eq(cost.multiply_adds, 2 * (3 * 5) * (2 * 4 * 7));
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_dense_layer_cuts_its_input_into_rows);
    tcase_add_test(tests, linear_attention_has_a_cost_without_giving_out_its_state);
    tcase_add_test(tests, space_to_batch_pads_and_batch_to_space_crops);
    tcase_add_loop_test(tests, channel_statistics_match_arithmetic, 0, 2);
    tcase_add_loop_test(tests, convolutions_honour_layouts, 0, 3);
    tcase_add_loop_test(tests, other_image_kinds_honour_layouts, 0, 2);
    tcase_add_test(tests, a_fused_activation_follows_the_bias);
    tcase_add_test(tests, a_slice_honours_all_five_masks);
    tcase_add_test(tests, symmetric_padding_repeats_the_edge);
    tcase_add_test(tests, integer_division_is_exact_and_never_traps);
    tcase_add_loop_test(tests, nan_survives_maxima_wherever_it_stands, 0, 3);
    tcase_add_test(tests, inputs_that_do_not_fit_are_named);
}
