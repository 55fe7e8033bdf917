/* The inputs of a decoder with a cache, which must agree with each other. */
#ifndef LW_JOBS_INPUTS_DECODER_H
#define LW_JOBS_INPUTS_DECODER_H

#include "graph/network.h"

typedef enum lw_decoder_role {
    LW_DECODER_OTHER,
    LW_DECODER_TOKENS,        /* The new tokens: their ids, or their embeddings. */
    LW_DECODER_CACHE,         /* Keys or values of the past tokens. */
    LW_DECODER_ENCODER_CACHE, /* Those of an encoder's output, which do not grow. */
    LW_DECODER_MASK,          /* Over the past tokens and the new ones. */
    /* The rest follow from the sizes and the mask. */
    LW_DECODER_POSITIONS, /* Of the new tokens in the text, where padding does not count. */
    LW_DECODER_CACHE_POSITIONS,
    LW_DECODER_PAST_LENGTH,
    LW_DECODER_TOTAL_LENGTH,
    LW_DECODER_LAST_KEYS, /* For each row, the position of its last token. */
    LW_DECODER_HAS_PAST,
    LW_DECODER_BEAMS, /* For each row, the row of the cache that it goes on from: its own. */
} lw_decoder_role;

/* Which tokens an axis counts. */
typedef enum lw_span {
    LW_SPAN_NONE,
    LW_SPAN_NEW,
    LW_SPAN_PAST,
    LW_SPAN_TOTAL,
    LW_SPAN_COUNT,
} lw_span;

/* A size for each span; negative if it is not known. */
typedef struct lw_spans {
    int64_t sizes[LW_SPAN_COUNT];
} lw_spans;

typedef struct lw_decoder_input {
    lw_decoder_role role;
    lw_span spans[LW_MAX_RANK];
    int64_t window; /* Of a cache that evicts, which is made that long and does not grow; else 0. */
} lw_decoder_input;

typedef struct lw_decoder {
    /* One for each of the model's inputs. None has a role unless the model is a decoder. */
    lw_decoder_input *inputs;
    size_t count;
    /* Places among them, or SIZE_MAX. Every decoder has tokens. */
    size_t tokens;
    size_t mask;
    bool holds_cache; /* It is a state inside the model, and so a sample starts with it empty. */
} lw_decoder;

/* Recognises a decoder by the names that exporters give its inputs. It points into the arena. */
LW_MUST_USE lw_status lw_decoder_find(const lw_network *network, lw_arena *arena,
                                      lw_decoder *decoder, lw_error *error);

/* No size is known. */
lw_spans lw_spans_unknown(void);
/* Takes the sizes that a shape has, for the spans that have none yet. */
void lw_spans_learn(lw_spans *spans, const lw_decoder_input *input, const lw_shape *shape);
/* Fills in the unknown sizes: by total = past + new where possible, and else as preferred. Returns
 * false if the known ones contradict that sum. */
bool lw_spans_complete(lw_spans *spans, int64_t preferred_new, int64_t preferred_past);
/* Gives the sizes to those axes of `shape` that are open in `given`. */
void lw_spans_apply(const lw_spans *spans, const lw_decoder_input *input, const lw_shape *given,
                    lw_shape *shape);

/* Whether an input's elements follow from the sizes and the mask. */
bool lw_decoder_derives(lw_decoder_role role);
/* Sets the elements of such an input. `mask` is NULL if the decoder has none. */
void lw_decoder_derive(lw_decoder_role role, const lw_spans *spans, const lw_array *mask,
                       lw_array *array);

#endif
