/* Plain layers and small weights that a converter adds to the open graph, which is mostly the body
 * of a call; see draft.h. Each gives the name of its result, and keeps a failure in the draft.
 * Names are numbered in order, so no two arguments of one function may both add steps. */
#ifndef LW_FORMATS_STEPS_H
#define LW_FORMATS_STEPS_H

#include "formats/draft.h"

/* A descriptor whose other fields are zero: LW_STEP_FIELDS(GATHER, gather, .axis = 1). */
#define LW_STEP_FIELDS(TAG, name, ...)                                                             \
    ((lw_descriptor){.kind = LW_KIND_##TAG, .as.name = {__VA_ARGS__}})

const char *lw_step_layer(lw_draft *draft, lw_descriptor descriptor, lw_names inputs);
/* With the kind's default descriptor. */
const char *lw_step_plain(lw_draft *draft, lw_kind kind, lw_names inputs);
/* With one field that a tensor supplies. */
const char *lw_step_bound(lw_draft *draft, lw_descriptor descriptor, const char *input,
                          lw_field_input field);
/* Begins a body whose first step is the layer as converted so far, with one result. */
const char *lw_step_wrap(lw_draft *draft);

/* A scalar weight; float32 if the type holds no real numbers. */
const char *lw_step_number(lw_draft *draft, lw_dtype dtype, double value);
/* A weight of int64. */
const char *lw_step_list(lw_draft *draft, const char *role, lw_ints values);
/* The list that takes a channel from each group in turn. Declines unless they divide evenly. */
const char *lw_step_shuffled_order(lw_draft *draft, int64_t channels, int64_t groups);

/* Gives the input itself if there is no function. */
const char *lw_step_activate(lw_draft *draft, const char *input, lw_activation_descriptor function);
const char *lw_step_arithmetic(lw_draft *draft, lw_arithmetic_operation operation, const char *a,
                               const char *b);
const char *lw_step_unary(lw_draft *draft, lw_unary_function function, const char *input);
const char *lw_step_compare(lw_draft *draft, lw_relation relation, const char *a, const char *b);
const char *lw_step_where(lw_draft *draft, const char *condition, const char *a, const char *b);
const char *lw_step_cast(lw_draft *draft, const char *input, lw_dtype to);
const char *lw_step_sum(lw_draft *draft, const char *input, int64_t axis, bool keep_dims);
/* The weights are [outputs, features], and the bias may be NULL. */
const char *lw_step_dense(lw_draft *draft, const char *input, const char *weights,
                          const char *bias);

/* Gives a single part itself. */
const char *lw_step_concat(lw_draft *draft, lw_names parts, int64_t axis);
const char *lw_step_gather(lw_draft *draft, const char *input, const char *indices, int64_t axis);
const char *lw_step_permute(lw_draft *draft, const char *input, lw_ints order);
const char *lw_step_slice(lw_draft *draft, const char *input, int64_t axis, int64_t begin,
                          int64_t end);
const char *lw_step_reshape(lw_draft *draft, const char *input, lw_ints shape);
const char *lw_step_squeeze(lw_draft *draft, const char *input, lw_ints axes);
const char *lw_step_unsqueeze(lw_draft *draft, const char *input, lw_ints axes);

/* The size of an axis, as a list of one. */
const char *lw_step_size_of(lw_draft *draft, const char *input, int64_t axis);
/* 0, 1 and so on as int64, for each place along an axis. */
const char *lw_step_places_along(lw_draft *draft, const char *input, int64_t axis);
/* One value in the shape of another tensor. */
const char *lw_step_fill(lw_draft *draft, const char *like, lw_dtype dtype, double value);

#endif
