/* The search for one culprit's explanations, as the rows of the table see it. */
#ifndef LW_EXPLAIN_SEARCH_H
#define LW_EXPLAIN_SEARCH_H

#include "explain/moves.h"
#include "explain/rig.h"
#include "replay/limits.h"

typedef struct lw_search lw_search;

typedef enum lw_row_traits {
    LW_ROW_OF_RUNS = 1 << 0,     /* Only a runtime makes this mistake, and not a second model. */
    LW_ROW_LAST_RESORT = 1 << 1, /* It is so flexible that it counts only if nothing else does. */
    /* It tells what the values look like, and unrelated faults may look alike. */
    LW_ROW_SYMPTOM = 1 << 2,
} lw_row_traits;

/* Calls lw_try() with each of its hypotheses. It has one of the two functions. */
typedef struct lw_row {
    void (*for_stage)(lw_search *search, const lw_stage *stage);
    void (*for_region)(lw_search *search);
    unsigned traits;
} lw_row;

/* table.c: the simplest mistakes come first. */
extern const lw_row lw_hypotheses[];
extern const size_t lw_row_count;

/* Some consecutive elements of the culprit's tensor, on which a hypothesis is tried first. */
typedef struct lw_excerpt {
    lw_range part;
    double recorded[LW_EXCERPT];
    double allowed; /* The sum of squares by which a hypothesis may miss them. */
} lw_excerpt;

typedef struct lw_finding {
    lw_explanation words;
    const lw_row *row;
    lw_kind kind; /* Of the layer that errs; opaque if it is not one layer's mistake. */
    double residual;
    double numbers[2]; /* The hypothesis's. */
} lw_finding;

struct lw_search {
    lw_rig rig;
    const lw_recorded_value *value;
    const lw_replay *fault;
    const lw_array *expected;
    const lw_array *recorded;
    lw_excerpt excerpts[LW_EXCERPT_COUNT]; /* The first holds the worst element. */
    size_t excerpt_count;

    const lw_row *row;
    /* An earlier culprit's, or NULL. Its numbers take the place of a fit, whose last digits would
     * differ from layer to layer. */
    const lw_finding *precedent;
    double budget; /* For the rig's work. */
    size_t replay_count;
    lw_finding findings[LW_MOST_EXPLANATIONS];
    size_t finding_count;
    size_t most_findings;

    lw_arena arena;   /* For words, and for the lists of descriptors. */
    lw_status status; /* The first failure, after which nothing is tried. */
    lw_error *error;
};

/* search.c */

/* The replayer's last replay, of `value`, found `fault`. Close the search even if this fails. */
LW_MUST_USE lw_status lw_search_open(lw_search *self, lw_replayer *replayer,
                                     const lw_recorded_value *value, const lw_replay *fault,
                                     lw_error *error);
void lw_search_close(lw_search *self);
void lw_search_row(lw_search *self, const lw_row *row);

/* Keeps the hypothesis if it reproduces the excerpts, and then in a replay the whole tensor. */
void lw_try(lw_search *self, const lw_hypothesis *hypothesis);
/* The second step alone. */
void lw_confirm(lw_search *self, const lw_hypothesis *hypothesis);
/* Neither, for a hypothesis whose row has proved it. */
void lw_accept(lw_search *self, const lw_hypothesis *hypothesis, double residual);
/* The sum of squares by which it misses an excerpt, perhaps infinite. `values` gets its elements.
 */
double lw_miss(lw_search *self, const lw_hypothesis *hypothesis, const lw_excerpt *excerpt,
               double *values);
/* Whether so many elements are wrong that a number which is fitted to them proves something. */
bool lw_may_fit(const lw_search *self, size_t numbers);

/* Text that lasts as long as the search. */
const char *lw_say(lw_search *self, const char *format, ...) LW_PRINTF(2);
/* Frees `text`. */
const char *lw_say_text(lw_search *self, lw_text *text);
const char *lw_say_number(lw_search *self, double number);
const char *lw_say_field(lw_search *self, const lw_descriptor *descriptor, const lw_field *field);
const char *lw_say_role(lw_search *self, const lw_stage *stage, size_t operand);

/* The rows, by file. */

/* fields.c */
lw_explanation lw_misread_field(lw_search *search, const lw_descriptor *stated,
                                const lw_descriptor *misread, const lw_field *field);
void lw_propose_choices(lw_search *search, const lw_stage *stage);
void lw_propose_lists(lw_search *search, const lw_stage *stage);
void lw_propose_integers(lw_search *search, const lw_stage *stage);
void lw_propose_two_choices(lw_search *search, const lw_stage *stage);

/* functions.c */
bool lw_is_activation(const lw_field *field);
void lw_propose_activations(lw_search *search, const lw_stage *stage);
void lw_propose_skipped(lw_search *search, const lw_stage *stage);
void lw_propose_region_functions(lw_search *search);

/* numbers.c */
void lw_propose_usual_numbers(lw_search *search, const lw_stage *stage);
void lw_propose_fitted_fields(lw_search *search, const lw_stage *stage);
void lw_propose_constants(lw_search *search, const lw_stage *stage);
void lw_propose_zero_points(lw_search *search, const lw_stage *stage);
void lw_propose_gain_or_offset(lw_search *search);
void lw_propose_gain_and_offset(lw_search *search);

/* operands.c */
void lw_propose_dropped(lw_search *search, const lw_stage *stage);
void lw_propose_swapped(lw_search *search, const lw_stage *stage);
void lw_propose_turned_kernels(lw_search *search, const lw_stage *stage);
void lw_propose_moved_operands(lw_search *search, const lw_stage *stage);
void lw_propose_first_for_all(lw_search *search, const lw_stage *stage);
void lw_propose_shifted_input(lw_search *search, const lw_stage *stage);

/* results.c */
void lw_try_moves(lw_search *search, const lw_moves *moves);
void lw_propose_moved_result(lw_search *search);
void lw_propose_shifted_result(lw_search *search);
void lw_propose_tails(lw_search *search);
void lw_propose_other_tensor(lw_search *search);

/* floats.c */
void lw_propose_narrow_products(lw_search *search);
void lw_propose_narrow_sums(lw_search *search);
void lw_propose_narrow_storage(lw_search *search);
void lw_propose_flushing(lw_search *search);
void lw_propose_floats_as_integers(lw_search *search, const lw_stage *stage);

/* integers.c */
/* Of a convolution or a product. */
size_t lw_weights_operand(lw_kind kind);
void lw_propose_saturated_pairs(lw_search *search, const lw_stage *stage);
void lw_propose_roundings(lw_search *search, const lw_stage *stage);
void lw_propose_fixed_point(lw_search *search, const lw_stage *stage);
void lw_propose_integer_types(lw_search *search, const lw_stage *stage);
void lw_propose_other_overflow(lw_search *search, const lw_stage *stage);

#endif
