/* How a run rounds. Runners and imports declare it, traces store it, and replay simulates it. */
#ifndef LAYERWALK_NUMERICS_H
#define LAYERWALK_NUMERICS_H

#include <layerwalk/text.h>

LW_BEGIN_DECLS

/* {0} is plain arithmetic in the model's own types. */
typedef struct lw_numerics {
    /* The type in which all float tensors are kept; unknown if each has the model's. */
    lw_dtype storage;
    /* The type of the running sums of products and reductions; unknown for float32 or wider. */
    lw_dtype accumulation;
    bool tf32;             /* Convolutions and products cut their factors to 10 bits of fraction. */
    bool flush_to_zero;    /* Subnormal numbers become 0. */
    bool fast_convolution; /* Small convolutions use Winograd's method. */
    bool skipped_roundings; /* A quantisation that leads only to an addition may just clip. */
    bool floored_means;     /* The mean of a window of integer codes is rounded down. */
    bool int8;              /* The weights and tensors of a float model are quantised to 8 bits. */
} lw_numerics;

/* From words joined by "+", such as "fp16+accumulate-fp16". They are a storage type as
 * lw_parse_precision() takes it, "accumulate-" and a type, "tf32", "flush-to-zero" or "ftz",
 * "fast-convolution", "skipped-roundings", "floored-means" and "int8". */
LW_API LW_MUST_USE lw_status lw_parse_numerics(const char *words, lw_numerics *numerics,
                                               lw_error *error);
/* The words that give these numerics; none for {0}. */
LW_API void lw_text_numerics(lw_text *text, lw_numerics numerics);

LW_END_DECLS

#endif
