/* Scaled dot-product attention, for every kind that has it. */
#ifndef LW_OPS_SUPPORT_ATTEND_H
#define LW_OPS_SUPPORT_ATTEND_H

#include "ops/support/heads.h"

/* Which keys one sample has. */
typedef struct lw_key_range {
    int64_t first_query;  /* The key that is the first query's own. */
    int64_t length;       /* Later keys are never seen. */
    int64_t idle_queries; /* So many at the end are padding, and see no key. */
} lw_key_range;

/* Pointers may be NULL. */
typedef struct lw_attending {
    lw_array query; /* Working copies; see heads.h. */
    lw_array key;
    lw_array value;
    double scale; /* 0 for the inverse root of a head's size. */
    double softcap;
    const lw_array *mask;         /* See lw_require_score_mask(). */
    const lw_array *padding_mask; /* See lw_require_padding_mask(). */
    double padding_score;         /* Added to the score of a key that is padding. */
    lw_key_range *ranges;         /* One for each sample. */
    bool causal;                  /* A query sees no key after its own. */
    int64_t window;        /* If positive, it sees no key this far or further before its own. */
    int64_t window_ahead;  /* The same for keys after its own. */
    const lw_array *sinks; /* For each head, the score of a further key with no value. */
    lw_score_stage stage;
    lw_array *scores; /* Receives the scores at that stage, if it has data. */
} lw_attending;

/* `scores` is [batch, heads, queries, keys]. A mask is broadcast to that, but may lack the last
 * keys, which are then not seen. One of bools tells what is seen, and any other is added. */
LW_MUST_USE lw_status lw_require_score_mask(lw_call *call, const lw_array *mask,
                                            const lw_shape *scores);
/* Integers: [batch] ends of the real keys, perhaps followed by as many starts; or [batch, keys] or
 * [batch, queries, keys], positive for the real ones. */
LW_MUST_USE lw_status lw_require_padding_mask(lw_call *call, const lw_array *mask,
                                              const lw_shape *scores);

/* Gives every sample all keys, of which `past` come before the first query's own. */
LW_MUST_USE lw_status lw_attend_to_all(lw_call *call, lw_attending *self, int64_t past);

/* Fills the call's first output. A query that sees no key gives zeros. */
LW_MUST_USE lw_status lw_attend(lw_call *call, const lw_attending *self);

#endif
