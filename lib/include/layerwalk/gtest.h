/* Assertions for GoogleTest. claims.h has what can be claimed.
 *
 *     LW_EXPECT_LAYER(network, "stem", LW_CONV(.strides = LW_INTS(2, 2), .groups = 1));
 */
#ifndef LAYERWALK_GTEST_H
#define LAYERWALK_GTEST_H
#ifdef __cplusplus

#include <layerwalk/specification.h>

#include <gtest/gtest.h>

/* `fail` is ADD_FAILURE or GTEST_FAIL, which report the caller's line. */
#define LW_GTEST_ASSERT(fail, holds)                                                               \
    do {                                                                                           \
        lw_text lw_report{};                                                                       \
        const bool lw_holds = holds;                                                               \
        const std::string lw_message = lw_text_string(&lw_report);                                 \
        lw_text_free(&lw_report);                                                                  \
        if (!lw_holds) {                                                                           \
            fail() << lw_message;                                                                  \
        }                                                                                          \
    } while (0)

#define LW_EXPECT_LAYER(network, name, ...)                                                        \
    LW_GTEST_ASSERT(ADD_FAILURE, lw_layer_holds(network, name, LW_CLAIMS(__VA_ARGS__), &lw_report))
#define LW_ASSERT_LAYER(network, name, ...)                                                        \
    LW_GTEST_ASSERT(GTEST_FAIL, lw_layer_holds(network, name, LW_CLAIMS(__VA_ARGS__), &lw_report))
#define LW_EXPECT_VISITED(layer, ...)                                                              \
    LW_GTEST_ASSERT(ADD_FAILURE, lw_visited_holds(layer, LW_CLAIMS(__VA_ARGS__), &lw_report))
#define LW_EXPECT_SPECIFICATION(network, path)                                                     \
    LW_GTEST_ASSERT(ADD_FAILURE, lw_specification_holds(network, path, &lw_report))

#endif
#endif
