/* The list macros of array.h again for C++, which has no compound literals. array.h includes this.
 */
#ifndef LAYERWALK_CXX_H
#define LAYERWALK_CXX_H
#ifdef __cplusplus

extern "C++" {
#include <initializer_list>
#include <vector>
}

/* The items last until the same thread comes to the same place in the source again. */
#define LW_KEPT_LIST(list, item, ...)                                                              \
    ([](std::initializer_list<item> lw_given) {                                                    \
        static thread_local std::vector<item> lw_kept;                                             \
        lw_kept = lw_given;                                                                        \
        return list{lw_kept.data(), lw_kept.size()};                                               \
    }({__VA_ARGS__}))

#undef LW_INTS
#undef LW_FLOATS
#undef LW_SHAPE
#define LW_INTS(...) LW_KEPT_LIST(lw_ints, int64_t, __VA_ARGS__)
#define LW_FLOATS(...) LW_KEPT_LIST(lw_floats, double, __VA_ARGS__)
#define LW_SHAPE(...)                                                                              \
    (lw_shape{static_cast<int>(std::initializer_list<int64_t>{__VA_ARGS__}.size()), {__VA_ARGS__}})

#endif
#endif
