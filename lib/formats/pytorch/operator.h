/* What a converter sees of a node. A row serves all overloads of an operator, and its form that
 * works in place: arguments are read by name, and one that is left unread makes the node opaque.
 *
 * The file leaves out arguments that have their defaults. As with a draft, nothing here fails; what
 * is wrong declines the node, and what is returned then is harmless. */
#ifndef LW_FORMATS_PYTORCH_OPERATOR_H
#define LW_FORMATS_PYTORCH_OPERATOR_H

#include "formats/pytorch/reader.h"
#include "formats/steps.h"

typedef struct lw_torch_op {
    lw_draft draft;
    const lw_torch_node *node;
    const lw_torch_type *result; /* The first. */
    int variant;
} lw_torch_op;

typedef struct lw_torch_converter {
    lw_operator source;
    void (*convert)(lw_torch_op *op);
    int variant; /* Tells apart the operators that share a converter. */
} lw_torch_converter;

typedef struct lw_torch_list {
    lw_torch_item *items;
    size_t count;
} lw_torch_list;

/* In place of a name: the first argument, which ATen calls "self", "input" and more. */
#define LW_TORCH_SELF NULL

/* arguments.c. `names` has an argument's spellings, with spaces between them. */

/* NULL if it is left out or None. It does not count as read. */
lw_torch_argument *lw_torch_argument_of(const lw_torch_node *node, const char *names);
bool lw_torch_has(const lw_torch_op *op, const char *names);
/* Counts each of these arguments as read, since it has no bearing on the result. */
void lw_torch_ignore(lw_torch_op *op, const char *names);

/* A tensor or a number. It must be given. */
lw_torch_item lw_torch_item_of(lw_torch_op *op, const char *names);
/* The same, or a whole number if it is left out. */
lw_torch_item lw_torch_item_or(lw_torch_op *op, const char *names, int64_t fallback);
/* Empty if it is left out. One item counts as a list. */
lw_torch_list lw_torch_list_of(lw_torch_op *op, const char *names);

/* These decline what is known only at run time. */
int64_t lw_torch_int(lw_torch_op *op, const char *names, int64_t fallback);
double lw_torch_real(lw_torch_op *op, const char *names, double fallback);
bool lw_torch_flag(lw_torch_op *op, const char *names, bool fallback);
const char *lw_torch_text(lw_torch_op *op, const char *names, const char *fallback);
lw_ints lw_torch_ints(lw_torch_op *op, const char *names);
/* With `count` numbers: one stands for all, and none for `fallback`. */
lw_ints lw_torch_ints_for(lw_torch_op *op, const char *names, size_t count, int64_t fallback);
/* An axis from 0, among `rank`. */
int lw_torch_wrap_axis(lw_torch_op *op, int64_t axis, int rank);
/* The same for an argument and the first operand's rank. */
int lw_torch_axis(lw_torch_op *op, const char *names, int64_t fallback);

static inline lw_torch_item lw_torch_whole(int64_t number) {
    return (lw_torch_item){.literal = LW_INT64, .whole = number, .real = (double)number};
}

static inline bool lw_torch_is_given(lw_torch_item item) {
    return item.tensor != NULL || item.literal != LW_DTYPE_UNKNOWN;
}

/* A literal has no axes. */
lw_shape lw_torch_shape_of(lw_torch_item item);
lw_dtype lw_torch_item_dtype(lw_torch_item item);
/* That of the first operand. */
lw_shape lw_torch_input_shape(lw_torch_op *op);

/* operands.c. These add to the open graph what a layer needs before it. */

/* The item as a tensor of that type: itself, a cast of it, or a new weight. */
const char *lw_torch_as(lw_torch_op *op, lw_torch_item item, lw_dtype dtype);
lw_names lw_torch_all_as(lw_torch_op *op, lw_torch_list list, lw_dtype dtype);
/* An argument in its own type. */
const char *lw_torch_tensor(lw_torch_op *op, const char *names);
/* An argument in the result's type, which is how promotion and autocast show. */
const char *lw_torch_operand(lw_torch_op *op, const char *names);
/* The same, or NULL if it is left out. */
const char *lw_torch_optional(lw_torch_op *op, const char *names);
/* A scalar weight of the result's type. */
const char *lw_torch_number(lw_torch_op *op, double number);

/* Of `count` items that are 0. It is empty if there is no memory. */
lw_torch_list lw_torch_new_list(lw_torch_op *op, size_t count);
/* The size of an axis: a literal, or else a step's result. */
lw_torch_item lw_torch_size(lw_torch_op *op, lw_torch_item tensor, int axis);
lw_torch_list lw_torch_sizes(lw_torch_op *op, lw_torch_item tensor);
/* Arithmetic on sizes. */
lw_torch_item lw_torch_combine(lw_torch_op *op, lw_arithmetic_operation operation, lw_torch_item a,
                               lw_torch_item b);
/* A list of whole numbers as one tensor. */
const char *lw_torch_list_tensor(lw_torch_op *op, lw_torch_list list);
/* Sets a field of the layer, or has a tensor supply it. */
void lw_torch_set_list(lw_torch_op *op, const char *field, lw_torch_list list);
void lw_torch_set_number(lw_torch_op *op, const char *field, lw_torch_item number);

/* Makes the node this layer. */
void lw_torch_become(lw_torch_op *op, lw_descriptor descriptor, lw_names inputs);
/* Keeps the layer's kind, and gives it the first operand in the result's type. */
void lw_torch_take_operand(lw_torch_op *op);
/* The same for a layer that moves elements of any type. */
void lw_torch_take_tensor(lw_torch_op *op);
/* Drops the results after the first `count`, and declines if one of those is used. */
void lw_torch_keep_results(lw_torch_op *op, size_t count);
bool lw_torch_uses_result(const lw_torch_op *op, size_t place);
/* Ends a body that has one result. */
void lw_torch_end_body(lw_torch_op *op, const char *result);

/* steps.c */

/* With a `shape` that a tensor supplies. */
const char *lw_torch_step_shaped(lw_draft *draft, lw_kind kind, const char *input,
                                 const char *shape);
/* The same, with the shape of another tensor. */
const char *lw_torch_step_like(lw_draft *draft, lw_kind kind, const char *input, const char *like);
/* 0, 1, 2 and so on as int64, in the shape of a tensor. */
const char *lw_torch_step_places(lw_draft *draft, const char *like);
/* The input with updates written to some of those places, to whose shape they are broadcast. */
const char *lw_torch_step_write(lw_draft *draft, const char *input, const char *places,
                                const char *updates, lw_combination combination);
/* `start`, `start + 1` and so on as int64. */
const char *lw_torch_step_count(lw_draft *draft, const char *start, const char *end);
/* A softmax that gives 0 for a row in which every score is minus infinity. */
const char *lw_torch_step_safe_softmax(lw_draft *draft, const char *scores, lw_dtype dtype,
                                       int64_t axis);

#endif
