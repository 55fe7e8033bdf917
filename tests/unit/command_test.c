/* lw_command_run(), and stopping a call. */
#include "../support/support.h"

#include <layerwalk/command.h>
#include <layerwalk/inputs.h>

#include <stdlib.h>

static const lw_command *command_named(const char *name) {
    size_t index = 0;
    while (strcmp(lw_command_at(index)->name, name) != 0) {
        index++;
    }
    return lw_command_at(index);
}

static void count_remark(void *self, const char *remark) {
    *(int *)self += strstr(remark, "generated") != NULL;
}

START_TEST(a_command_gives_text_and_json_in_one_run) {
    test_path model = fixture_path("tiny-cnn.onnx");
    const lw_attribute options[] = {{"backend", "reference"}, {"all", NULL}};
    char *texts[2] = {0};
    size_t sizes[2];
    int remarks = 0;
    lw_request request = {
        .operands = (const char *[]){model.text},
        .operand_count = 1,
        .options = {options, LW_COUNT(options)},
        .console = {.text = open_memstream(&texts[0], &sizes[0]),
                    .json = open_memstream(&texts[1], &sizes[1]),
                    .remark = count_remark,
                    .self = &remarks},
    };
    bool differ = true;
    ASSERT_OK(lw_command_run(command_named("compare"), &request, &differ, &error));
    fclose(request.console.text);
    fclose(request.console.json);
    ck_assert(!differ);
    ck_assert_ptr_eq(strstr(texts[0], "agree"), texts[0]);
    ck_assert_ptr_nonnull(strstr(texts[1], "\"verdict\": \"agree\""));
    ck_assert_int_eq(remarks, 1);
    free(texts[0]);
    free(texts[1]);
}
END_TEST

static const struct {
    lw_attribute option;
    const char *message;
} bad_options[] = {
    {{"sed", "1"}, "seed"},
    {{"seed", NULL}, "--seed needs a value"},
    {{"all", "yes"}, "--all takes no value"},
};

START_TEST(options_are_checked_against_the_table) {
    lw_request request = {
        (const char *[]){"absent.onnx"}, 1, {&bad_options[_i].option, 1}, .console.text = stdout};
    bool differ = false;
    ASSERT_FAILS(lw_command_run(command_named("compare"), &request, &differ, &error),
                 bad_options[_i].message);
}
END_TEST

typedef struct stopper {
    bool stop;
    int layers;
} stopper;

static lw_status stop_at_third_layer(void *self, const lw_layer *layer, lw_error *error) {
    (void)layer;
    (void)error;
    stopper *state = self;
    state->stop = ++state->layers == 3;
    return LW_OK;
}

START_TEST(a_run_stops_after_the_layer_at_hand) {
    lw_network *network = NULL;
    lw_inputs *inputs = NULL;
    stopper state = {0};
    ASSERT_OK(lw_network_load(fixture_path("tiny-cnn.onnx").text, NULL, &network, &error));
    ASSERT_OK(lw_inputs_open(network, &(lw_input_options){0}, &inputs, &error));
    lw_status status = lw_run_within(
        network, "reference", (lw_run_limits){.caller.stop = &state.stop}, lw_inputs_feed(inputs),
        &(lw_visitor){.layer = stop_at_third_layer}, &state, NULL);
    ck_assert_int_eq(status, LW_ERROR_STOPPED);
    ck_assert_int_eq(state.layers, 3);
    lw_inputs_free(inputs);
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_command_gives_text_and_json_in_one_run);
    tcase_add_loop_test(tests, options_are_checked_against_the_table, 0, LW_COUNT(bad_options));
    tcase_add_test(tests, a_run_stops_after_the_layer_at_hand);
}
