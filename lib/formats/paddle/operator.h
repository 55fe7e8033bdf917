/* A Paddle operator of either form of program, as its converter sees it. */
#ifndef LW_FORMATS_PADDLE_OPERATOR_H
#define LW_FORMATS_PADDLE_OPERATOR_H

#include "formats/paddle/reader.h"
#include "formats/steps.h"

enum {
    LW_PADDLE_MOST_OPERANDS = 8
};

typedef struct lw_paddle_op {
    lw_draft draft;
    const lw_paddle_node *node;
    bool is_json;
    int variant;
    /* In the order of the converter's row. Each is any number of tensors. */
    lw_paddle_slot operands[LW_PADDLE_MOST_OPERANDS];
    const lw_paddle_variable *result; /* The first, with the type and shape that the file states. */
    bool is_constant;                 /* The converter has added the result as a weight. */
} lw_paddle_op;

typedef struct lw_paddle_converter {
    lw_operator source;
    void (*convert)(lw_paddle_op *op); /* NULL if there is nothing to fill in. */
    int variant;
    /* A ProgramDesc's names for the operands, in the order that a JSON program has them. "A|B" is
     * whichever is given. Those before a ";" are the layer's inputs, and the rest supply fields. */
    const char *inputs;
    /* Those that the layer gives, with "-" to pass one over. If another is used, it is opaque. */
    const char *outputs;
} lw_paddle_converter;

/* The rows of an operator in a ProgramDesc and in a JSON program. */
#define LW_PADDLE_ROW(type, kind, ...)                                                             \
    { {type, LW_KIND_##kind}, __VA_ARGS__ }
#define LW_PADDLE_ROWS(type, json_type, ...)                                                       \
    LW_PADDLE_ROW(type, __VA_ARGS__), LW_PADDLE_ROW("1." json_type, __VA_ARGS__)

/* Attributes. `names` has their spellings, with "|" between them. */

int64_t lw_paddle_int(const lw_paddle_op *op, const char *names, int64_t usual);
double lw_paddle_float(const lw_paddle_op *op, const char *names, double usual);
lw_ints lw_paddle_ints(const lw_paddle_op *op, const char *names);
lw_floats lw_paddle_floats(const lw_paddle_op *op, const char *names);
const char *lw_paddle_text(const lw_paddle_op *op, const char *names, const char *usual);
bool lw_paddle_says(const lw_paddle_op *op, const char *names, const char *text);
lw_layout lw_paddle_layout(const lw_paddle_op *op);

/* Operands. */

/* The first tensor of an operand, as the file declares it. Never NULL. */
const lw_paddle_variable *lw_paddle_operand(const lw_paddle_op *op, size_t operand);
/* Its name, or NULL if it is left out. */
const char *lw_paddle_name(const lw_paddle_op *op, size_t operand);
/* An axis of the first operand, counted from 0. Declines and gives 0 if there is no such axis. */
int64_t lw_paddle_axis(lw_paddle_op *op, int64_t axis);

/* Numbers that a tensor, a list of tensors, or else an attribute gives. */
typedef struct lw_paddle_numbers {
    bool known; /* Otherwise they are known only at run time. */
    lw_ints ints;
    lw_floats floats;
    int64_t count; /* Negative if even that is not known. */
} lw_paddle_numbers;

lw_paddle_numbers lw_paddle_numbers_of(lw_paddle_op *op, size_t operand, const char *names);
/* One such number. Declines if it is known only at run time. */
double lw_paddle_fixed(lw_paddle_op *op, size_t operand, const char *names, double usual);
/* Sets a field from such numbers, or makes the operand supply it at run time. */
void lw_paddle_supply(lw_paddle_op *op, const char *field, size_t operand, const char *names);
/* One tensor with all of an operand's elements. A list is joined by a layer of its own. */
const char *lw_paddle_joined(lw_paddle_op *op, size_t operand);
void lw_paddle_bind(lw_paddle_op *op, const char *field, const char *tensor);

/* Turns the layer into another kind, with these inputs. */
void lw_paddle_become(lw_paddle_op *op, lw_kind kind, lw_names inputs);

#endif
