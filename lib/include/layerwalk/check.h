/* Assertions for the Check framework. claims.h has what can be claimed.
 *
 *     lw_ck_assert_layer(network, "stem", LW_CONV(.strides = LW_INTS(2, 2), .groups = 1));
 *
 * A failure is reported at the caller's line, with every mismatch. */
#ifndef LAYERWALK_CHECK_H
#define LAYERWALK_CHECK_H

#include <layerwalk/exercise.h>
#include <layerwalk/specification.h>

#include <check.h>

enum {
    LW_CK_LONGEST_MESSAGE = 3072, /* Check gives up on a test whose message nears 4096 bytes. */
};

/* Moves a report into a message, since a failed assertion does not return to free it. */
static inline const char *lw_ck_message(lw_text *report, char *message) {
    const char *whole = report->failed ? "out of memory" : lw_text_string(report);
    if (report->length < LW_CK_LONGEST_MESSAGE) {
        snprintf(message, LW_CK_LONGEST_MESSAGE, "%s", whole);
    } else {
        fprintf(stderr, "%s\n", whole);
        snprintf(message, LW_CK_LONGEST_MESSAGE, "%.*s\n(the rest is on standard error)",
                 LW_CK_LONGEST_MESSAGE - 64, whole);
    }
    lw_text_free(report);
    return message;
}

#define LW_CK_ASSERT(holds)                                                                        \
    do {                                                                                           \
        lw_text lw_report = {NULL, 0, 0, false};                                                   \
        char lw_message[LW_CK_LONGEST_MESSAGE];                                                    \
        bool lw_holds = holds;                                                                     \
        ck_assert_msg(lw_holds, "%s", lw_ck_message(&lw_report, lw_message));                      \
    } while (0)

/* The layer of this name. One that was given none is called after its first output. */
#define lw_ck_assert_layer(network, name, ...)                                                     \
    LW_CK_ASSERT(lw_layer_holds(network, name, LW_CLAIMS(__VA_ARGS__), &lw_report))

/* A layer in hand, as in a visitor's callback. */
#define lw_ck_assert_visited(layer, ...)                                                           \
    LW_CK_ASSERT(lw_visited_holds(layer, LW_CLAIMS(__VA_ARGS__), &lw_report))

/* The whole network, against an XML file. */
#define lw_ck_assert_specification(network, path)                                                  \
    LW_CK_ASSERT(lw_specification_holds(network, path, &lw_report))

/* One generated case on a backend, for a loop test:
 *
 *     START_TEST(generated) { lw_ck_assert_case(&options, _i); } END_TEST
 *     tcase_add_loop_test(tests, generated, 0, 1000);
 *
 * `options` is an lw_exercise_options. A case that the backend refuses passes. */
#define lw_ck_assert_case(options, number)                                                         \
    LW_CK_ASSERT(lw_case_holds(options, (size_t)(number), &lw_report))

#endif
