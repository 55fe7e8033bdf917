/* The public builder: order, names, run-time fields, and what it refuses. */
#include "../support/support.h"

#include "graph/origin.h"

#include <layerwalk/nearest.h>

#include <string.h>

static void add_copy(lw_builder *builder, const char *name, const char *from, const char *to) {
    add_layer(builder, name, lw_descriptor_default(LW_KIND_COPY), LW_NAMES(from), LW_NAMES(to));
}

static void add_reshape(lw_builder *builder, const char *from, const char *shape, const char *to) {
    lw_layer_spec spec = {
        .descriptor = lw_descriptor_default(LW_KIND_RESHAPE),
        .inputs = LW_NAMES(from),
        .outputs = LW_NAMES(to),
        .field_inputs = &(lw_field_input){"shape", shape},
        .field_input_count = 1,
    };
    ASSERT_OK(lw_builder_add_layer(builder, &spec, &error));
}

static void assert_refused(lw_builder *builder, const char *phrase) {
    lw_network *network = NULL;
    ASSERT_FAILS(lw_builder_finish(builder, &network, &error), phrase);
    ck_assert_ptr_null(network);
    lw_builder_free(builder);
}

START_TEST(layers_are_sorted_and_uniquely_named) {
    lw_builder *builder = new_builder();
    add_copy(builder, "a", "b", "c");
    add_copy(builder, "a", "a", "b");
    add_copy(builder, NULL, "x", "a");
    add_input(builder, "x", LW_INT8, LW_SHAPE(2));
    lw_network *network = finish(builder, "c");

    const char *names[] = {"a#2", "a", "a#3"};
    for (size_t id = 0; id < LW_COUNT(names); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        ck_assert_str_eq(lw_layer_name(layer), names[id]);
        ck_assert_int_eq(lw_layer_is_named(layer), id > 0);
        ck_assert_ptr_eq(lw_tensor_user(lw_layer_input(layer, 0), 0), layer);
    }
    assert_shape(network, "c", "[2]");
    lw_network_free(network);
}
END_TEST

START_TEST(a_constant_input_is_lifted_into_its_field) {
    lw_builder *builder = new_builder();
    int64_t batch = 0;
    ASSERT_OK(lw_builder_dim(builder, "batch", &batch, &error));
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(batch, 3, 4));
    add_constant(builder, "s", LW_INT64, LW_SHAPE(2), (int64_t[]){0, -1});
    add_reshape(builder, "x", "s", "y");
    lw_network *network = finish(builder, "y");

    const lw_layer *layer = lw_network_find_layer(network, "y");
    ck_assert_uint_eq(lw_layer_input_count(layer), 1);
    ck_assert_int_eq(lw_as_reshape(lw_layer_descriptor(layer))->shape.values[1], -1);
    ck_assert_ptr_null(lw_as_shape(lw_layer_descriptor(layer)));
    assert_shape(network, "y", "[batch, 12]");
    lw_network_free(network);
}
END_TEST

START_TEST(a_computed_field_stays_an_input_and_names_flow_through_it) {
    lw_builder *builder = new_builder();
    int64_t batch = 0;
    ASSERT_OK(lw_builder_dim(builder, "batch", &batch, &error));
    add_input(builder, "like", LW_FLOAT32, LW_SHAPE(batch, LW_DIM_UNKNOWN, 4));
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(LW_DIM_UNKNOWN));
    add_layer(builder, NULL, lw_descriptor_default(LW_KIND_SHAPE), LW_NAMES("like"), LW_NAMES("s"));
    add_reshape(builder, "x", "s", "y");
    lw_network *network = finish(builder, "y");

    const lw_layer *layer = lw_network_find_layer(network, "y");
    const lw_field *field = lw_kind_find_field(LW_KIND_RESHAPE, "shape");
    ck_assert(lw_field_is_runtime(lw_layer_descriptor(layer), field));
    ck_assert_str_eq(lw_tensor_name(lw_layer_field_input(layer, field)), "s");
    assert_shape(network, "y", "[batch, ?, 4]");
    lw_network_free(network);
}
END_TEST

START_TEST(a_cycle_is_refused) {
    lw_builder *builder = new_builder();
    add_copy(builder, "first", "a", "b");
    add_copy(builder, "second", "b", "a");
    assert_refused(builder, "cycle: layer \"first\"");
}
END_TEST

START_TEST(an_undefined_tensor_is_refused) {
    lw_builder *builder = new_builder();
    add_copy(builder, "first", "ghost", "b");
    assert_refused(builder, "layer \"first\": nothing defines tensor \"ghost\"");
}
END_TEST

START_TEST(a_layer_that_does_not_fit_is_refused) {
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(3, 4));
    add_constant(builder, "s", LW_INT64, LW_SHAPE(1), (int64_t[]){5});
    add_reshape(builder, "x", "s", "y");
    assert_refused(builder, "layer \"y\" (reshape): 12 elements cannot be reshaped into 5");
}
END_TEST

START_TEST(wrong_connections_are_refused_at_once) {
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1));
    lw_layer_spec spec = {.descriptor = lw_descriptor_default(LW_KIND_COPY)};
    spec.outputs = LW_NAMES("x");
    ASSERT_FAILS(lw_builder_add_layer(builder, &spec, &error), "the input \"input\" is missing");
    spec.inputs = LW_NAMES("x", "x");
    ASSERT_FAILS(lw_builder_add_layer(builder, &spec, &error), "too many inputs");
    spec.inputs = LW_NAMES("x");
    ASSERT_FAILS(lw_builder_add_layer(builder, &spec, &error), "\"x\" is defined twice");
    assert_refused(builder, "has failed");
}
END_TEST

START_TEST(only_a_kind_that_runs_sub_graphs_may_have_one) {
    lw_builder *builder = new_builder();
    const lw_graph *body = NULL;
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(1));
    ASSERT_OK(lw_builder_begin_graph(builder, "body", &error));
    ASSERT_OK(lw_builder_end_graph(builder, &body, &error));
    lw_layer_spec spec = {
        .descriptor = lw_descriptor_default(LW_KIND_COPY),
        .inputs = LW_NAMES("x"),
        .outputs = LW_NAMES("y"),
        .subgraphs = &body,
        .subgraph_count = 1,
    };
    ASSERT_FAILS(lw_builder_add_layer(builder, &spec, &error), "this kind has no sub-graphs");
    lw_builder_free(builder);
}
END_TEST

START_TEST(a_suggestion_needs_no_error_to_write_to) {
    lw_nearest_name nearest = {.given = "strids"};
    lw_offer_name(&nearest, "strides");
    ck_assert_int_eq(lw_suggest_nearest(&nearest, NULL), LW_ERROR_INVALID);
}
END_TEST

static void add_in_module(lw_builder *builder, const char *name, const char *module) {
    lw_layer_spec spec = {
        .name = name,
        .descriptor = lw_descriptor_default(LW_KIND_COPY),
        .inputs = LW_NAMES("x"),
        .outputs = LW_NAMES(name),
        .origin = {.module = module, .file = "C:\\models/net.py", .line = 7},
    };
    ASSERT_OK(lw_builder_add_layer(builder, &spec, &error));
}

START_TEST(a_layer_is_labelled_by_its_module) {
    static const char *const rows[][4] = {
        /* The name, the module, the label and the path. */
        {"a", "layers.0.up", "layers.0.up", "layers.0/up/a"},
        {"b", "layers.0", "layers.0/b", "layers.0/b"},
        {"c", "layers.0", "layers.0/c", "layers.0/c"},
        {"d", NULL, "d", "d"},
        {"e", "d", "d/e", "d/e"},
    };
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_INT8, LW_SHAPE(2));
    for (size_t id = 0; id < LW_COUNT(rows); id++) {
        add_in_module(builder, rows[id][0], rows[id][1]);
    }
    lw_network *network = finish(builder, "e");
    for (size_t id = 0; id < LW_COUNT(rows); id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        ck_assert_str_eq(lw_layer_name(layer), rows[id][0]);
        ck_assert_str_eq(lw_layer_label(layer), rows[id][2]);
        ck_assert_str_eq(lw_layer_path(layer), rows[id][3]);
        ck_assert_str_eq(lw_layer_origin(layer)->file, "net.py");
        ck_assert_str_eq(lw_layer_origin(layer)->code, "");
        ck_assert_int_eq(lw_layer_matches(layer, "layers.0"), id == 1 || id == 2);
        ck_assert_int_eq(lw_layer_matches(layer, "layers.*"), id < 3);
    }
    lw_network_free(network);
}
END_TEST

START_TEST(the_source_line_is_the_innermost_of_the_model_itself) {
    static const char stack[] =
        "File \"/home/torch/net.py\", line 8, in forward\n"
        "    y = self.block(x)\n"
        "  File \"<stdin>\", line 3, in forward\n"
        "  File \"/home/torch/block.py\", line 249, in forward\n"
        "    return self.up(x)\n"
        "           ^^^^^^^^^^\n"
        "  File \"/lib/site-packages/hooks.py\", line 856, in forward\n"
        "    return func(*args, **kwargs)\n"
        "  File \"/lib/site-packages/torch/nn/modules/linear.py\", line 134, in forward\n"
        "    return F.linear(input, self.weight, self.bias)";
    lw_arena arena = {0};
    lw_origin origin = {0};
    const uint8_t *bytes = (const uint8_t *)stack;
    /* Wherever it is cut, nothing beyond the cut is read. */
    for (size_t size = 0; size <= strlen(stack); size++) {
        ASSERT_OK(lw_origin_from_stack(&origin, (lw_bytes){bytes, size}, &arena, &error));
        ck_assert(origin.code == NULL || strstr(origin.code, "File \"<stdin>\", line") == NULL);
    }
    ck_assert_str_eq(origin.file, "/home/torch/block.py");
    ck_assert_int_eq(origin.line, 249);
    ck_assert_str_eq(origin.code, "return self.up(x)");
    lw_arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_layer_is_labelled_by_its_module);
    tcase_add_test(tests, the_source_line_is_the_innermost_of_the_model_itself);
    tcase_add_test(tests, layers_are_sorted_and_uniquely_named);
    tcase_add_test(tests, a_constant_input_is_lifted_into_its_field);
    tcase_add_test(tests, a_computed_field_stays_an_input_and_names_flow_through_it);
    tcase_add_test(tests, a_cycle_is_refused);
    tcase_add_test(tests, an_undefined_tensor_is_refused);
    tcase_add_test(tests, a_layer_that_does_not_fit_is_refused);
    tcase_add_test(tests, wrong_connections_are_refused_at_once);
    tcase_add_test(tests, only_a_kind_that_runs_sub_graphs_may_have_one);
    tcase_add_test(tests, a_suggestion_needs_no_error_to_write_to);
}
