/* Paths and short forms of the builder, for the suites. */
#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static test_path scratch_folder;

test_path fixture_path(const char *name) {
    test_path path;
    snprintf(path.text, sizeof path.text, "%s/fixtures/%s", LW_SOURCE_ROOT, name);
    return path;
}

test_path scratch_path(const char *name) {
    test_path path;
    int length = snprintf(path.text, sizeof path.text, "%s/%s", scratch_folder.text, name);
    ck_assert_int_lt(length, sizeof path.text);
    return path;
}

void scratch_create(void) {
    const char *base = getenv("TMPDIR");
    snprintf(scratch_folder.text, sizeof scratch_folder.text, "%s/layerwalk-test-XXXXXX",
             base != NULL ? base : P_tmpdir);
    ck_assert_ptr_nonnull(mkdtemp(scratch_folder.text));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

void scratch_remove(void) {
    nftw(scratch_folder.text, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

lw_builder *new_builder(void) {
    lw_builder *builder = NULL;
    ASSERT_OK(lw_builder_new(&builder, &error));
    return builder;
}

void add_input(lw_builder *builder, const char *name, lw_dtype dtype, lw_shape shape) {
    lw_tensor_spec spec = {.name = name, .dtype = dtype, .shape = shape};
    ASSERT_OK(lw_builder_add_input(builder, &spec, &error));
}

void add_constant(lw_builder *builder, const char *name, lw_dtype dtype, lw_shape shape,
                  const void *data) {
    lw_tensor_spec spec = {.name = name, .dtype = dtype, .shape = shape, .data = data};
    ASSERT_OK(lw_builder_add_constant(builder, &spec, &error));
}

void add_layer(lw_builder *builder, const char *name, lw_descriptor descriptor, lw_names inputs,
               lw_names outputs) {
    lw_layer_spec spec = {
        .name = name,
        .descriptor = descriptor,
        .inputs = inputs,
        .outputs = outputs,
    };
    ASSERT_OK(lw_builder_add_layer(builder, &spec, &error));
}

lw_network *finish(lw_builder *builder, const char *output) {
    lw_network *network = NULL;
    ASSERT_OK(lw_builder_add_output(builder, output, &error));
    ASSERT_OK(lw_builder_finish(builder, &network, &error));
    lw_builder_free(builder);
    return network;
}

void assert_shape(const lw_network *network, const char *tensor, const char *expected) {
    const lw_tensor *found = lw_network_find_tensor(network, tensor);
    ck_assert_ptr_nonnull(found);
    lw_text text = {0};
    lw_text_shape(&text, network, lw_tensor_shape(found));
    ck_assert_str_eq(lw_text_string(&text), expected);
    lw_text_free(&text);
}
