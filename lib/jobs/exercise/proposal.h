/* Proposing one layer. Fields and operands are drawn by their names in the descriptor table, and
 * need only be plausible: the kind's shape rule decides whether they make a layer. A status other
 * than LW_ERROR_MEMORY only means that another draw is needed. */
#ifndef LW_JOBS_EXERCISE_PROPOSAL_H
#define LW_JOBS_EXERCISE_PROPOSAL_H

#include "jobs/exercise/dice.h"
#include "jobs/exercise/sketch.h"

/* How many optional fields leave their defaults. */
typedef enum lw_manner {
    LW_MANNER_MIXED,
    LW_MANNER_PLAIN,  /* Few, as optimisers require of what they fuse. */
    LW_MANNER_ORNATE, /* Most, since many faults need several at once. */
} lw_manner;

typedef struct lw_proposal {
    lw_random *random;
    lw_arena *arena;
    lw_sketch *sketch;
    lw_sketch_layer layer;
    lw_array input;          /* The type and shape of its first operand. */
    const lw_layer *pattern; /* A real layer whose operands it follows, or NULL. */
    lw_manner manner;
    bool has_scales; /* A product of codes has all of its scales, or none. */
} lw_proposal;

/* What an operand is to hold. */
typedef struct lw_operand {
    lw_array array;
    lw_content content;
    double lowest; /* Of a range. */
    double highest;
} lw_operand;

/* fields.c */

/* Draws every field of the descriptor. */
LW_MUST_USE lw_status lw_draw_fields(lw_proposal *self);
/* Takes the pattern's fields, and draws those that it leaves to run time. If `refits`, it also
 * draws those that depend on the input's sizes. */
LW_MUST_USE lw_status lw_follow_fields(lw_proposal *self, bool refits);
/* The axis on which the input has its channels, or -1. */
int lw_channel_axis(const lw_proposal *self);
int64_t lw_channel_count(const lw_proposal *self);
/* An integer or a choice of the descriptor; `otherwise` if the kind has no such field. */
int64_t lw_proposed(const lw_proposal *self, const char *field, int64_t otherwise);

/* operands.c: adds the operands after the first. */
LW_MUST_USE lw_status lw_draw_operands(lw_proposal *self);

/* values.c */

int64_t lw_draw_size(lw_random *random);
lw_shape lw_draw_shape(lw_random *random);
lw_dtype lw_draw_dtype(lw_random *random);
/* Adds a tensor with elements to the sketch. */
LW_MUST_USE lw_status lw_draw_tensor(lw_proposal *self, const char *role, lw_operand operand,
                                     bool is_constant, int *place);

#endif
