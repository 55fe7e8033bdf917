/* The order of a walk, and how a visitor steers it. */
#include "../support/support.h"

#include <layerwalk/visitor.h>

/* first, then `holder` with two sub-graphs that each have a tensor "t", then last. */
static lw_network *nested_network(void) {
    lw_builder *builder = new_builder();
    lw_descriptor copy = lw_descriptor_default(LW_KIND_COPY);
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1));
    const char *roles[] = {"left", "right"};
    const lw_graph *graphs[2];
    for (size_t i = 0; i < 2; i++) {
        ASSERT_OK(lw_builder_begin_graph(builder, roles[i], &error));
        add_layer(builder, NULL, copy, LW_NAMES("a"), LW_NAMES("t"));
        ASSERT_OK(lw_builder_add_output(builder, "t", &error));
        ASSERT_OK(lw_builder_end_graph(builder, &graphs[i], &error));
    }
    lw_layer_spec holder = {
        .name = "holder",
        .descriptor = lw_descriptor_default(LW_KIND_OPAQUE),
        .outputs = LW_NAMES("b"),
        .subgraphs = graphs,
        .subgraph_count = 2,
    };
    ASSERT_OK(lw_builder_add_layer(builder, &holder, &error));
    add_layer(builder, "first", copy, LW_NAMES("x"), LW_NAMES("a"));
    add_layer(builder, "last", copy, LW_NAMES("b"), LW_NAMES("y"));
    return finish(builder, "y");
}

typedef struct journal {
    const char *at; /* The word at which `answer` is returned. */
    lw_status answer;
    lw_text words;
} journal;

static lw_status note(journal *self, const char *word, lw_error *error) {
    lw_text_format(&self->words, "%s ", word);
    if (strcmp(word, self->at) != 0) {
        return LW_OK;
    }
    lw_error_set(error, self->answer, "at %s", word);
    return self->answer;
}

static lw_status on_begin(void *self, const lw_network *network, lw_error *error) {
    (void)network;
    return note(self, "begin", error);
}

static lw_status on_layer(void *self, const lw_layer *layer, lw_error *error) {
    return note(self, lw_layer_name(layer), error);
}

static lw_status on_enter(void *self, const lw_graph *graph, lw_error *error) {
    return note(self, lw_graph_role(graph), error);
}

static lw_status on_leave(void *self, const lw_graph *graph, lw_error *error) {
    (void)graph;
    return note(self, "leave", error);
}

static lw_status on_end(void *self, lw_status outcome, lw_error *error) {
    if (outcome == LW_OK) {
        return note(self, "done", error);
    }
    return note(self, outcome == LW_STOP ? "stopped" : "failed", error);
}

static const lw_visitor journalist = {
    .begin = on_begin,
    .layer = on_layer,
    .end = on_end,
    .enter_graph = on_enter,
    .leave_graph = on_leave,
};

static const struct scenario {
    const char *at;
    lw_status answer;
    lw_status result;
    const char *words;
} scenarios[] = {
    {"", LW_OK, LW_OK, "begin first holder left t leave right t#2 leave last done "},
    {"holder", LW_SKIP, LW_OK, "begin first holder last done "},
    {"left", LW_SKIP, LW_OK, "begin first holder left right t#2 leave last done "},
    {"t", LW_STOP, LW_OK, "begin first holder left t stopped "},
    {"first", LW_ERROR_IO, LW_ERROR_IO, "begin first failed "},
    {"begin", LW_ERROR_IO, LW_ERROR_IO, "begin failed "},
    {"done", LW_ERROR_IO, LW_ERROR_IO,
     "begin first holder left t leave right t#2 leave last done "},
};

START_TEST(a_visitor_steers_the_walk) {
    lw_network *network = nested_network();
    journal self = {.at = scenarios[_i].at, .answer = scenarios[_i].answer};
    ck_assert_int_eq(lw_walk(network, &journalist, &self, NULL), scenarios[_i].result);
    ck_assert_str_eq(lw_text_string(&self.words), scenarios[_i].words);
    lw_text_free(&self.words);
    lw_network_free(network);
}
END_TEST

START_TEST(stacked_visitors_all_learn_of_a_failure) {
    lw_network *network = nested_network();
    journal quiet = {.at = ""};
    journal failing = {.at = "holder", .answer = LW_ERROR_IO};
    lw_bound_visitor both[] = {{&journalist, &failing}, {&journalist, &quiet}};
    lw_visitor_stack stack = {both, LW_COUNT(both)};
    ASSERT_FAILS(lw_walk(network, lw_stack_visitor(), &stack, &error), "at holder");
    ck_assert_str_eq(lw_text_string(&quiet.words), "begin first failed ");
    lw_text_free(&quiet.words);
    lw_text_free(&failing.words);
    lw_network_free(network);
}
END_TEST

START_TEST(sub_graphs_capture_and_keep_their_names) {
    lw_network *network = nested_network();
    const lw_layer *holder = lw_network_find_layer(network, "holder");
    ck_assert_uint_eq(lw_layer_capture_count(holder), 1);
    ck_assert_str_eq(lw_tensor_name(lw_layer_capture(holder, 0)), "a");
    const lw_tensor *second = lw_graph_output(lw_layer_subgraph(holder, 1), 0);
    ck_assert_str_eq(lw_tensor_name(second), "t");
    ck_assert_str_eq(lw_tensor_key(second), "t#2");
    assert_shape(network, "t#2", "[1]");
    lw_network_free(network);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_visitor_steers_the_walk, 0, LW_COUNT(scenarios));
    tcase_add_test(tests, stacked_visitors_all_learn_of_a_failure);
    tcase_add_test(tests, sub_graphs_capture_and_keep_their_names);
}
