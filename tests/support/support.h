/* What every Check suite shares. Each suite defines add_tests(); main() is in support/main.c. */
#ifndef LW_TESTS_SUPPORT_H
#define LW_TESTS_SUPPORT_H

#include <layerwalk/builder.h>

#include <check.h>
#include <string.h>

void add_tests(TCase *tests);

/* Asserts that a call succeeds. It must report to an lw_error called `error`. */
#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        lw_error error = {0};                                                                      \
        lw_status asserted = (call);                                                               \
        ck_assert_msg(asserted == LW_OK, "%s", error.message);                                     \
    } while (0)

/* Asserts that a call fails, with `phrase` in the message of the lw_error called `error`. */
#define ASSERT_FAILS(call, phrase)                                                                 \
    do {                                                                                           \
        lw_error error = {0};                                                                      \
        lw_status asserted = (call);                                                               \
        ck_assert_msg(asserted > LW_STOP, "no error; expected \"%s\"", phrase);                    \
        ck_assert_msg(strstr(error.message, phrase) != NULL, "\"%s\" lacks \"%s\"", error.message, \
                      phrase);                                                                     \
    } while (0)

typedef struct test_path {
    char text[4096];
} test_path;

/* A file in the project's `fixtures` folder. */
test_path fixture_path(const char *name);
/* A file in a folder that is removed when the suite ends. Names must differ between tests. */
test_path scratch_path(const char *name);
void scratch_create(void);
void scratch_remove(void);

lw_builder *new_builder(void);
void add_input(lw_builder *builder, const char *name, lw_dtype dtype, lw_shape shape);
void add_constant(lw_builder *builder, const char *name, lw_dtype dtype, lw_shape shape,
                  const void *data);
void add_layer(lw_builder *builder, const char *name, lw_descriptor descriptor, lw_names inputs,
               lw_names outputs);
/* Makes `output` the network's output, and frees the builder. */
lw_network *finish(lw_builder *builder, const char *output);

/* Asserts a tensor's shape as lw_text_shape() spells it. */
void assert_shape(const lw_network *network, const char *tensor, const char *expected);

#endif
