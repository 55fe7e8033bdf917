/* Layers built through the public builder, with a name and without, each visited and asserted in
 * every field. Shapes and origins are worked out by hand. */
#include "../support/support.h"

#include <layerwalk/check.h>

/* Each test runs once for each of these. */
static const char *const names[] = {"layer", NULL};

typedef struct visit {
    lw_network *network;
    const char *name;
    const lw_layer *layer;
} visit;

static lw_status keep_layer(void *state, const lw_layer *layer, lw_error *error) {
    (void)error;
    visit *self = state;
    ck_assert_msg(self->layer == NULL, "a second layer was visited");
    self->layer = layer;
    return LW_OK;
}

/* Inputs a and b have the shape. The outputs are y and, if it is asked for, z. */
static visit visit_layer(int naming, lw_descriptor descriptor, lw_shape shape, size_t inputs,
                         size_t outputs) {
    static const char *const input_names[] = {"a", "b"};
    static const char *const output_names[] = {"y", "z"};
    lw_builder *builder = new_builder();
    for (size_t i = 0; i < inputs; i++) {
        add_input(builder, input_names[i], LW_FLOAT32, shape);
    }
    add_layer(builder, names[naming], descriptor, (lw_names){input_names, inputs},
              (lw_names){output_names, outputs});
    visit self = {.network = finish(builder, "y"), .name = names[naming]};
    ASSERT_OK(lw_walk(self.network, &(lw_visitor){.layer = keep_layer}, &self, &error));
    return self;
}

/* The first claim must state every field that the kind has. */
static void assert_all_stated(const visit *self, lw_claim fields) {
    lw_findings findings = {0};
    ASSERT_OK(lw_expect_visited(self->layer, LW_CLAIMS(fields), &findings, &error));
    size_t presence_and_kind = 2;
    ck_assert_uint_eq(findings.compared - presence_and_kind,
                      lw_kind_describe(lw_layer_kind(self->layer))->field_count);
    lw_findings_free(&findings);
}

#define ASSERT_VISIT(self, fields, ...)                                                            \
    do {                                                                                           \
        lw_ck_assert_visited((self).layer, fields, __VA_ARGS__, LW_NAMED((self).name), LW_ID(0),   \
                             LW_INPUT(0, .name = "a", .from = NULL));                              \
        lw_ck_assert_layer((self).network, (self).name != NULL ? (self).name : "y",                \
                           LW_SAME_AS((self).layer));                                              \
        assert_all_stated(&(self), fields);                                                        \
        lw_network_free((self).network);                                                           \
    } while (0)

#define GIVES(...) LW_OUTPUT(0, .dtype = LW_FLOAT32, .shape = LW_SHAPE(__VA_ARGS__))

START_TEST(permute) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_PERMUTE);
    given.as.permute.order = LW_INTS(0, 2, 3, 1);
    visit self = visit_layer(_i, given, LW_SHAPE(1, 2, 3, 4), 1, 1);
    ASSERT_VISIT(self, LW_PERMUTE(.order = LW_INTS(0, 2, 3, 1)), GIVES(1, 3, 4, 2));
}
END_TEST

START_TEST(batch_to_space) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_BATCH_TO_SPACE);
    given.as.batch_to_space.block_shape = LW_INTS(2, 3);
    given.as.batch_to_space.crops = LW_INTS(0, 1, 2, 3);
    given.as.batch_to_space.layout = LW_CHANNELS_LAST;
    visit self = visit_layer(_i, given, LW_SHAPE(6, 4, 5, 7), 1, 1);
    ASSERT_VISIT(self,
                 LW_BATCH_TO_SPACE(.block_shape = LW_INTS(2, 3), .crops = LW_INTS(0, 1, 2, 3),
                                   .layout = LW_CHANNELS_LAST),
                 GIVES(1, 6, 11, 7));
}
END_TEST

START_TEST(space_to_batch) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_SPACE_TO_BATCH);
    given.as.space_to_batch.block_shape = LW_INTS(2, 3);
    given.as.space_to_batch.pads = LW_INTS(0, 1, 2, 3);
    given.as.space_to_batch.layout = LW_CHANNELS_LAST;
    visit self = visit_layer(_i, given, LW_SHAPE(1, 6, 11, 7), 1, 1);
    ASSERT_VISIT(self,
                 LW_SPACE_TO_BATCH(.block_shape = LW_INTS(2, 3), .pads = LW_INTS(0, 1, 2, 3),
                                   .layout = LW_CHANNELS_LAST),
                 GIVES(6, 4, 5, 7));
}
END_TEST

START_TEST(pooling) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_POOL);
    given.as.pool.type = LW_POOL_AVERAGE;
    given.as.pool.size = LW_INTS(3, 4);
    given.as.pool.strides = LW_INTS(2, 3);
    given.as.pool.pads = LW_INTS(1, 2, 0, 3);
    given.as.pool.rounding = LW_ROUND_CEIL;
    given.as.pool.count_pads = true;
    given.as.pool.layout = LW_CHANNELS_LAST;
    visit self = visit_layer(_i, given, LW_SHAPE(1, 9, 11, 5), 1, 1);
    ASSERT_VISIT(self,
                 LW_POOL(.type = LW_POOL_AVERAGE, .size = LW_INTS(3, 4), .strides = LW_INTS(2, 3),
                         .dilations = LW_INTS(1, 1), .pads = LW_INTS(1, 2, 0, 3),
                         .padding = LW_PADDING_EXPLICIT, .rounding = LW_ROUND_CEIL,
                         .count_pads = true, .layout = LW_CHANNELS_LAST, .p = 2,
                         .column_major = false, .activation = LW_ACTIVATION_NONE,
                         .activation_alpha = 0, .activation_beta = 0, .divisor = 0),
                 GIVES(1, 5, 5, 5));
}
END_TEST

START_TEST(activation) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_ACTIVATION);
    given.as.activation = (lw_activation_descriptor){LW_ACTIVATION_CLIP, -2, 6};
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3), 1, 1);
    ASSERT_VISIT(self, LW_ACTIVATION(.function = LW_ACTIVATION_CLIP, .alpha = -2, .beta = 6),
                 GIVES(2, 3));
}
END_TEST

START_TEST(local_response_normalisation) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_LOCAL_RESPONSE_NORM);
    given.as.local_response_norm = (lw_local_response_norm_descriptor){
        LW_WITHIN_CHANNEL, LW_RESPONSE_CONTRAST, 3, 1e-4F, 0.75, 2, true, LW_CHANNELS_LAST};
    visit self = visit_layer(_i, given, LW_SHAPE(1, 4, 5, 6), 1, 1);
    ASSERT_VISIT(self,
                 LW_LOCAL_RESPONSE_NORM(.channel_type = LW_WITHIN_CHANNEL,
                                        .method = LW_RESPONSE_CONTRAST, .size = 3, .alpha = 1e-4,
                                        .beta = 0.75, .k = 2, .averages = true,
                                        .layout = LW_CHANNELS_LAST),
                 GIVES(1, 4, 5, 6));
}
END_TEST

START_TEST(softmax) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_SOFTMAX);
    given.as.softmax.beta = 2.5;
    given.as.softmax.axis = -2;
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3, 4), 1, 1);
    ASSERT_VISIT(self,
                 LW_SOFTMAX(.function = LW_SOFTMAX_PLAIN, .axis = 1, .beta = 2.5, .flatten = false),
                 GIVES(2, 3, 4));
}
END_TEST

START_TEST(split) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_SPLIT);
    given.as.split.axis = 1;
    given.as.split.sizes = LW_INTS(2, 5);
    visit self = visit_layer(_i, given, LW_SHAPE(3, 7, 4), 1, 2);
    ASSERT_VISIT(self, LW_SPLIT(.axis = 1, .sizes = LW_INTS(2, 5), .origins = LW_INTS(0, 2)),
                 GIVES(3, 2, 4), LW_OUTPUT(1, .name = "z", .shape = LW_SHAPE(3, 5, 4)),
                 LW_OUTPUT_COUNT(2));
}
END_TEST

START_TEST(concat) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_CONCAT);
    given.as.concat.axis = -1;
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3, 4), 2, 1);
    ASSERT_VISIT(self, LW_CONCAT(.axis = 2, .origins = LW_INTS(0, 4)), GIVES(2, 3, 8),
                 LW_INPUT(1, .name = "b"), LW_INPUT_COUNT(2));
}
END_TEST

START_TEST(resize) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_RESIZE);
    given.as.resize.method = LW_RESIZE_LINEAR;
    given.as.resize.sizes = LW_INTS(8, 15);
    given.as.resize.coordinates = LW_ALIGN_CORNERS;
    given.as.resize.layout = LW_CHANNELS_LAST;
    visit self = visit_layer(_i, given, LW_SHAPE(1, 4, 5, 3), 1, 1);
    ASSERT_VISIT(self,
                 LW_RESIZE(.method = LW_RESIZE_LINEAR, .sizes = LW_INTS(8, 15), .scales = {0},
                           .axes = LW_INTS(1, 2), .coordinates = LW_ALIGN_CORNERS,
                           .rounding = LW_NEAREST_HALF_DOWN, .cubic_coefficient = -0.75,
                           .exclude_outside = false, .antialias = false,
                           .aspect = LW_ASPECT_STRETCH, .region = {0}, .outside_value = 0,
                           .layout = LW_CHANNELS_LAST),
                 GIVES(1, 8, 15, 3));
}
END_TEST

START_TEST(instance_normalisation) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_INSTANCE_NORM);
    given.as.instance_norm = (lw_instance_norm_descriptor){1e-3, 1.5, -0.5, LW_CHANNELS_LAST};
    visit self = visit_layer(_i, given, LW_SHAPE(1, 4, 5, 3), 1, 1);
    ASSERT_VISIT(
        self,
        LW_INSTANCE_NORM(.epsilon = 1e-3, .gamma = 1.5, .beta = -0.5, .layout = LW_CHANNELS_LAST),
        GIVES(1, 4, 5, 3), LW_INPUT(1, .name = NULL));
}
END_TEST

START_TEST(l2_normalisation) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_LP_NORM);
    given.as.lp_norm.epsilon = 1e-12;
    given.as.lp_norm.layout = LW_CHANNELS_LAST;
    visit self = visit_layer(_i, given, LW_SHAPE(1, 4, 5, 3), 1, 1);
    ASSERT_VISIT(
        self, LW_LP_NORM(.p = 2, .axes = LW_INTS(3), .epsilon = 1e-12, .layout = LW_CHANNELS_LAST),
        GIVES(1, 4, 5, 3));
}
END_TEST

START_TEST(reshape) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_RESHAPE);
    given.as.reshape.shape = LW_INTS(4, 6);
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3, 4), 1, 1);
    ASSERT_VISIT(self, LW_RESHAPE(.shape = LW_INTS(4, 6), .allow_zero = false), GIVES(4, 6));
}
END_TEST

START_TEST(mean) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_REDUCE);
    given.as.reduce.operation = LW_REDUCE_MEAN;
    given.as.reduce.axes = LW_INTS(1, -1);
    given.as.reduce.keep_dims = true;
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3, 4, 5), 1, 1);
    ASSERT_VISIT(self,
                 LW_REDUCE(.operation = LW_REDUCE_MEAN, .axes = LW_INTS(1, 3), .keep_dims = true,
                           .allow_no_axes = false),
                 GIVES(2, 1, 4, 1));
}
END_TEST

START_TEST(pad) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_PAD);
    given.as.pad.pads = LW_INTS(1, 2, 3, 4);
    given.as.pad.value = -1.5;
    visit self = visit_layer(_i, given, LW_SHAPE(2, 3), 1, 1);
    ASSERT_VISIT(
        self,
        LW_PAD(.mode = LW_PAD_CONSTANT, .pads = LW_INTS(1, 2, 3, 4), .value = -1.5, .axes = {0}),
        GIVES(6, 9));
}
END_TEST

/* In numpy, a[:3, ..., None, 2, 1::2]. */
START_TEST(strided_slice) {
    lw_descriptor given = lw_descriptor_default(LW_KIND_STRIDED_SLICE);
    given.as.strided_slice = (lw_strided_slice_descriptor){
        LW_INTS(1, 0, 0, 2, 1), LW_INTS(3, 0, 0, 3, 4), LW_INTS(1, 1, 1, 1, 2), {0}, 1, 16, 2, 4, 8,
        LW_CHANNELS_LAST};
    visit self = visit_layer(_i, given, LW_SHAPE(4, 5, 6, 7), 1, 1);
    ASSERT_VISIT(self,
                 LW_STRIDED_SLICE(.begin = LW_INTS(1, 0, 0, 2, 1), .end = LW_INTS(3, 0, 0, 3, 4),
                                  .steps = LW_INTS(1, 1, 1, 1, 2), .axes = {0}, .begin_mask = 1,
                                  .end_mask = 16, .ellipsis_mask = 2, .new_axis_mask = 4,
                                  .shrink_axis_mask = 8, .layout = LW_CHANNELS_LAST),
                 GIVES(3, 5, 1, 3));
}
END_TEST

void add_tests(TCase *tests) {
    const TTest *const all[] = {
        permute,
        batch_to_space,
        space_to_batch,
        pooling,
        activation,
        local_response_normalisation,
        softmax,
        split,
        concat,
        resize,
        instance_normalisation,
        l2_normalisation,
        reshape,
        mean,
        pad,
        strided_slice,
    };
    for (size_t i = 0; i < LW_COUNT(all); i++) {
        tcase_add_loop_test(tests, all[i], 0, LW_COUNT(names));
    }
}
