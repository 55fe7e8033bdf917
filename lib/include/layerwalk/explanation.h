/* Why a culprit is wrong, and what makes it right. Both have been tested. */
#ifndef LAYERWALK_EXPLANATION_H
#define LAYERWALK_EXPLANATION_H

#include <layerwalk/text.h>

LW_BEGIN_DECLS

/* The comments name the members of an lw_explanation that each one sets. */
typedef enum lw_mistake {
    /* A misread layer. */
    LW_MISTAKE_FIELD,       /* `subject` is the field; `stated`, `acts_as`, and perhaps `with`. */
    LW_MISTAKE_CONSTANT,    /* `subject` is a weight of one number; `stated`, `acts_as`. */
    LW_MISTAKE_FUNCTION,    /* Of tensor `subject`, in place of some layers; `acts_as`, `with`. */
    LW_MISTAKE_ACTIVATED,   /* An activation follows; `acts_as`, `with`. */
    LW_MISTAKE_SKIPPED,     /* The layer gives tensor `subject` as its result. */
    LW_MISTAKE_SKIPPED_ALL, /* So do several layers, up to this one. */
    /* Misread data. `subject` is an operand's role, or "result". */
    LW_MISTAKE_DROPPED,
    LW_MISTAKE_SWAPPED,        /* `with` is the other operand. */
    LW_MISTAKE_TRANSPOSED,     /* `acts_as` is the order of the axes. */
    LW_MISTAKE_MISREAD_LAYOUT, /* It is taken to be transposed by `acts_as`, and is not. */
    LW_MISTAKE_BLOCKED,        /* Its channels lie in blocks of `acts_as`. */
    LW_MISTAKE_CHANNELS_REVERSED,
    LW_MISTAKE_COLOURS_REVERSED,
    LW_MISTAKE_AXIS_REVERSED, /* `acts_as` is the axis. */
    LW_MISTAKE_FIRST_FOR_ALL,
    LW_MISTAKE_KERNEL_FLIPPED,
    LW_MISTAKE_KERNEL_TRANSPOSED,
    LW_MISTAKE_GAIN,            /* `acts_as` is the factor. */
    LW_MISTAKE_OFFSET,          /* `with` is what is added. */
    LW_MISTAKE_GAIN_AND_OFFSET, /* Both. Between inputs, each may be a list, by channel. */
    LW_MISTAKE_SHIFT,           /* By `acts_as` places, along axis `with`. */
    LW_MISTAKE_FLAT_SHIFT,      /* By `acts_as` elements. */
    LW_MISTAKE_TAIL,            /* The slice `with` holds nothing but `acts_as`. */
    LW_MISTAKE_OTHER_TENSOR,    /* It holds the values of tensor `acts_as`. */
    /* Other arithmetic. `acts_as` is a type or a rounding mode, where there is a choice. */
    LW_MISTAKE_SATURATED_PAIRS,
    LW_MISTAKE_NARROW_PRODUCTS,
    LW_MISTAKE_NARROW_SUMS,
    LW_MISTAKE_NARROW_STORAGE,
    LW_MISTAKE_FLUSHED,
    LW_MISTAKE_ROUNDING,
    LW_MISTAKE_ZERO_POINT, /* As for a constant. */
    LW_MISTAKE_INTEGERS_AS_FLOATS,
    LW_MISTAKE_INTEGERS_IN_32_BITS,
    LW_MISTAKE_FLOATS_AS_INTEGERS,
    LW_MISTAKE_FIXED_POINT, /* `subject` is what is held so, and `acts_as` its bits of fraction. */
    LW_MISTAKE_SIGNEDNESS,
    LW_MISTAKE_SATURATES,
    LW_MISTAKE_WRAPS,
    LW_MISTAKE_COUNT,
} lw_mistake;

/* A mistake with which the reference gives the wrong values, within rounding. Text that does not
 * apply is NULL. */
typedef struct lw_explanation {
    lw_mistake mistake;
    const char *layer; /* The one that makes it, if the culprit has several. */
    const char *subject;
    const char *stated;
    const char *acts_as;
    const char *with;
} lw_explanation;

/* Backend options with which a fault was seen to be gone. */
typedef struct lw_cure {
    const char *setting;     /* As -b takes it: "onnxruntime:threads=1". */
    const char *in_own_code; /* How a user of the runtime does the same, or NULL. */
    /* The culprit's relative L2 error; infinite if that is not one of degree. */
    double error_before;
    double error_after;
} lw_cure;

/* The word that reports use: "field", "saturated_pairs". */
LW_API const char *lw_mistake_name(lw_mistake mistake);
/* Appends a sentence that starts with `who`, such as "It" or "b". Not yet made printable. */
LW_API void lw_text_explanation(lw_text *text, const char *who, const lw_explanation *explanation);

LW_END_DECLS

#endif
