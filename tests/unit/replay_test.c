/* Replay by itself: the region that it finds, and how it judges a value under declared numerics. */
#include "../support/support.h"

#include "base/minifloat.h"
#include "replay/measure.h"
#include "replay/replay.h"

#include <math.h>
#include <string.h>

enum {
    SIDE = 64,
    COUNT = SIDE * SIDE,
};

/* y = (x times w) squared, with the numbers of a device that computes it in plain C. */
typedef struct bench {
    float x[COUNT];
    float w[COUNT];
    float p[COUNT];
    float y[COUNT];
    lw_network *network;
    lw_trace *trace;
    lw_recording *recording;
    lw_diff_options options;
    lw_replayer *replayer;
} bench;

static float as_is(float value) {
    return value;
}

static float to_half(float value) {
    return (float)lw_dtype_round(LW_FLOAT16, value);
}

static float flush_half(float value) {
    return fabsf(value) < 0x1p-14F ? 0 : to_half(value);
}

/* What a device does to the factors, to each partial sum, and to the product. */
typedef struct device {
    const char *numerics;
    float (*factor)(float);
    float (*partial)(float);
    float (*result)(float);
    float scale; /* Of the weights. */
    float least_fault;
} device;

static const device devices[] = {
    {"model", as_is, as_is, as_is, 1, 1e-4F},
    {"fp16", to_half, as_is, to_half, 1, 1e-2F},
    {"tf32", to_half, as_is, as_is, 1, 1e-2F},
    {"fp16+accumulate-fp16", to_half, to_half, to_half, 1, 3e-2F},
    {"fp16+ftz", flush_half, as_is, flush_half, 1e-3F, 3e-1F},
};

static void compute(bench *self, const device *how, float gain) {
    for (size_t i = 0; i < COUNT; i++) {
        self->x[i] = sinf((float)(i * i % 1009));
        self->w[i] = cosf((float)(i * i % 1013)) * how->scale;
    }
    for (size_t i = 0; i < COUNT; i++) {
        float sum = 0;
        for (size_t k = 0; k < SIDE; k++) {
            sum = how->partial(sum + how->factor(self->x[i / SIDE * SIDE + k]) *
                                         how->factor(self->w[k * SIDE + i % SIDE]));
        }
        self->p[i] = how->result(sum * gain);
        self->y[i] = how->result(self->p[i] * self->p[i]);
    }
}

static lw_status store_layer(void *trace, const lw_layer *layer, lw_error *error) {
    return lw_trace_add_layer(trace, layer, error);
}

static void store(const bench *self, const char *name, lw_value_role role, const float *elements) {
    lw_value value = {lw_network_find_tensor(self->network, name),
                      .array = {LW_FLOAT32, LW_SHAPE(SIDE, SIDE), (void *)elements}};
    ASSERT_OK(lw_trace_add_value(self->trace, &(lw_value_key){.role = role}, &value, true, &error));
}

static void record(bench *self, const char *numerics, bool with_product) {
    lw_builder *builder = new_builder();
    lw_descriptor square = lw_descriptor_default(LW_KIND_UNARY);
    square.as.unary.function = LW_UNARY_SQUARE;
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(SIDE, SIDE));
    add_constant(builder, "w", LW_FLOAT32, LW_SHAPE(SIDE, SIDE), self->w);
    add_layer(builder, "product", lw_descriptor_default(LW_KIND_MATMUL), LW_NAMES("x", "w"),
              LW_NAMES("p"));
    add_layer(builder, "square", square, LW_NAMES("p"), LW_NAMES("y"));
    self->network = finish(builder, "y");
    lw_run_info info = {.backend = "device"};
    const lw_run_summary *summary = NULL;
    ASSERT_OK(lw_parse_numerics(numerics, &info.numerics, &error));
    ASSERT_OK(lw_trace_open(NULL, LW_TRACE_APPEND, &self->trace, &error));
    ASSERT_OK(lw_trace_begin_run(self->trace, NULL, self->network, &info, &error));
    ASSERT_OK(lw_walk(self->network, &(lw_visitor){.layer = store_layer}, self->trace, &error));
    store(self, "x", LW_VALUE_INPUT, self->x);
    if (with_product) {
        store(self, "p", LW_VALUE_TRACED, self->p);
    }
    store(self, "y", LW_VALUE_OUTPUT, self->y);
    ASSERT_OK(lw_trace_commit_run(self->trace, &info, &summary, &error));
    ASSERT_OK(lw_trace_load(self->trace, NULL, &self->recording, &error));
    ASSERT_OK(lw_replayer_new(self->network, self->recording, NULL, &self->options, &self->replayer,
                              &error));
}

static void close_bench(bench *self) {
    lw_replayer_free(self->replayer);
    lw_recording_free(self->recording);
    lw_trace_close(self->trace);
    lw_network_free(self->network);
}

static const lw_recorded_value *find(const bench *self, const char *tensor, lw_reach reach) {
    const lw_recorded_value *value = lw_recording_find_final(self->recording, 0, tensor, "");
    ASSERT_OK(lw_region_find(&self->replayer->region, value, reach, &error));
    return value;
}

static lw_replay judge(const bench *self, const char *tensor) {
    lw_replay replay;
    ASSERT_OK(
        lw_replay_region(self->replayer, find(self, tensor, LW_FROM_NEAREST), &replay, &error));
    return replay;
}

/* Of the product. The square is always right by what it was given. */
static lw_judgement judge_device(const device *how, const char *declared, float gain) {
    bench self = {0};
    compute(&self, how, gain);
    record(&self, declared, true);
    lw_judgement judgement = judge(&self, "p").judgement;
    if (strcmp(declared, how->numerics) == 0) {
        ck_assert_int_eq(judge(&self, "y").judgement, LW_REPLAY_CLEAN);
    }
    close_bench(&self);
    return judgement;
}

START_TEST(declared_rounding_is_clean_and_a_fault_is_not) {
    const device *how = &devices[_i];
    ck_assert_int_eq(judge_device(how, how->numerics, 1), LW_REPLAY_CLEAN);
    ck_assert_int_eq(judge_device(how, how->numerics, 1 + how->least_fault), LW_REPLAY_FAULT);
    ck_assert_int_eq(judge_device(how, "model", 1), _i == 0 ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT);
}

START_TEST(a_region_reaches_back_to_what_was_recorded) {
    bench self = {0};
    compute(&self, &devices[0], 1.01F);
    bool with_product = _i == 1;
    record(&self, "model", with_product);
    lw_replay replay = judge(&self, "y");
    ck_assert_uint_eq(self.replayer->region.layers.count, with_product ? 1 : 2);
    ck_assert_int_eq(replay.judgement, with_product ? LW_REPLAY_CLEAN : LW_REPLAY_FAULT);
    ASSERT_OK(
        lw_replay_drift(self.replayer, find(&self, "y", LW_FROM_INPUTS), false, &replay, &error));
    ck_assert(replay.judgement == LW_REPLAY_FAULT && replay.cause == LW_CAUSE_DRIFT);
    ck_assert_double_eq_tol(replay.measure.relative_l2, 1.01 * 1.01 - 1, 1e-5);
    close_bench(&self);
}

START_TEST(a_fault_has_its_place_and_its_cause) {
    const float wrong[] = {100, NAN, INFINITY};
    const lw_cause causes[] = {LW_CAUSE_VALUES, LW_CAUSE_NAN, LW_CAUSE_INFINITY};
    bench self = {0};
    compute(&self, &devices[0], 1);
    self.p[3 * SIDE + 7] = wrong[_i];
    record(&self, "model", true);
    lw_replay replay = judge(&self, "p");
    ck_assert(replay.judgement == LW_REPLAY_FAULT && replay.cause == causes[_i]);
    ck_assert(replay.measure.outside == 1 && replay.measure.index == 3 * SIDE + 7);
    ck_assert(replay.measure.first[0] == 3 && replay.measure.last[1] == 7);
    close_bench(&self);
}

START_TEST(an_overflow_is_traced_to_its_layer) {
    device large = devices[1];
    large.scale = 100;
    bench self = {0};
    compute(&self, &large, 1);
    record(&self, "fp16", true);
    ck_assert_int_eq(judge(&self, "y").cause, LW_CAUSE_OVERFLOW);
    const lw_recorded_value *value = find(&self, "y", LW_FROM_NEAREST);
    const lw_overflow *overflow = NULL;
    ASSERT_OK(lw_replay_overflow(self.replayer, value, true, &overflow, &error));
    ck_assert_str_eq(overflow->harmful->name, "square");
    ASSERT_OK(lw_replay_overflow(self.replayer, value, false, &overflow, &error));
    ck_assert_ptr_null(overflow->first);
    close_bench(&self);
}

START_TEST(a_measure_is_that_of_arithmetic) {
    lw_array expected = {LW_FLOAT64, LW_SHAPE(2), (double[]){3, 4}};
    lw_array actual = {LW_FLOAT32, LW_SHAPE(2), (float[]){3, 4.5F}};
    lw_measure measure = lw_measure_arrays(&expected, &actual, (lw_limit){.relative = 0.1});
    ck_assert(measure.outside == 1 && measure.max_error == 0.5 && measure.peak == 4);
    ck_assert_double_eq_tol(measure.sqnr, 20, 1e-9);
    ck_assert_double_eq_tol(measure.cosine, 27 / (5 * hypot(3, 4.5)), 1e-9);
    measure = lw_measure_arrays(&expected, &actual, (lw_limit){.absolute = 0.1, .relative = 0.1});
    ck_assert(lw_measure_passes(&measure));
}

/* Long arrays are measured a block at a time, and rows do not end where blocks do. */
START_TEST(a_measure_finds_the_box_around_many_errors) {
    static float zeros[5][7][300];
    static float errors[5][7][300];
    errors[0][3][100] = 9;
    errors[2][1][250] = 1;
    errors[2][5][4] = 1;
    errors[3][2][297] = 2;
    errors[4][0][299] = 0.25F;
    lw_measure measure = lw_measure_arrays(&(lw_array){LW_FLOAT32, LW_SHAPE(5, 7, 300), zeros},
                                           &(lw_array){LW_FLOAT32, LW_SHAPE(5, 7, 300), errors},
                                           (lw_limit){.absolute = 0.5});
    ck_assert(measure.outside == 4 && measure.index == 1000 && measure.actual == 9);
    ck_assert(measure.first[0] == 0 && measure.first[1] == 1 && measure.first[2] == 4);
    ck_assert(measure.last[0] == 3 && measure.last[1] == 5 && measure.last[2] == 297);
}

/* The quick conversion of 16-bit floats, against the general one: at each code, at the tie between
 * it and the next, and on either side of that. */
START_TEST(halves_convert_as_small_floats_do) {
    lw_dtype dtype = _i == 0 ? LW_FLOAT16 : LW_BFLOAT16;
    size_t wrong = 0;
    for (uint32_t code = 0; code <= UINT16_MAX; code++) {
        uint16_t stored = (uint16_t)code;
        lw_array array = {.dtype = dtype, .data = &stored};
        double value = lw_minifloat_decode(dtype, code);
        wrong += isnan(value) ? !isnan(lw_array_get(&array, 0)) : lw_array_get(&array, 0) != value;
        double tie = (value + lw_minifloat_decode(dtype, (code + 1) & UINT16_MAX)) / 2;
        const double tried[] = {
            value, tie, nextafter(tie, 0), nextafter(tie, 2 * tie), value * 1.0003, value * 1e30};
        for (size_t i = 0; i < LW_COUNT(tried); i++) {
            lw_array_set(&array, 0, tried[i]);
            wrong += stored != lw_minifloat_encode(dtype, tried[i]);
        }
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(an_audit_names_the_mistake_unless_told_not_to) {
    bench *self = &(bench){0};
    compute(self, &devices[0], 1.25F);
    record(self, "model", true);
    self->options.networks[0] = self->network;
    self->options.no_explain = _i;
    lw_diff *diff = NULL;
    ck_assert_int_eq(lw_audit_run(self->recording, &self->options, &diff, NULL), LW_OK);
    ck_assert_uint_eq(diff->culprit_count, 1);
    ck_assert_uint_eq(diff->culprits[0].explanation_count > 0, !self->options.no_explain);
    if (!self->options.no_explain) {
        lw_text text = {0};
        lw_text_explanation(&text, "It", diff->culprits[0].explanations);
        ck_assert_str_eq(lw_mistake_name(diff->culprits[0].explanations[0].mistake), "gain");
        ck_assert_str_eq(lw_text_string(&text), "It has the result scaled by a gain of 1.25.");
        lw_text_free(&text);
    }
    lw_diff_free(diff);
    close_bench(self);
}
END_TEST

START_TEST(each_mistake_has_a_name_and_a_whole_sentence) {
    lw_text text = {0};
    lw_text_explanation(&text, "It", &(lw_explanation){(lw_mistake)_i, "L", "S", "T", "A", "W"});
    lw_text_explanation(&text, "It", &(lw_explanation){.mistake = (lw_mistake)_i});
    ck_assert_str_ne(lw_mistake_name((lw_mistake)_i), "");
    ck_assert_ptr_null(strpbrk(lw_text_string(&text), "{}<>"));
    lw_text_free(&text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, declared_rounding_is_clean_and_a_fault_is_not, 0, LW_COUNT(devices));
    tcase_add_loop_test(tests, a_region_reaches_back_to_what_was_recorded, 0, 2);
    tcase_add_loop_test(tests, a_fault_has_its_place_and_its_cause, 0, 3);
    tcase_add_loop_test(tests, an_audit_names_the_mistake_unless_told_not_to, 0, 2);
    tcase_add_loop_test(tests, each_mistake_has_a_name_and_a_whole_sentence, 0, LW_MISTAKE_COUNT);
    tcase_add_test(tests, an_overflow_is_traced_to_its_layer);
    tcase_add_test(tests, a_measure_is_that_of_arithmetic);
    tcase_add_test(tests, a_measure_finds_the_box_around_many_errors);
    tcase_add_loop_test(tests, halves_convert_as_small_floats_do, 0, 2);
}
