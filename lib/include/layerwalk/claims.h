/* Claims: what a test says of a layer, in C or C++. expect.h compares them with a network.
 *
 * A claim keeps the text of its own initialisers, and only the members that this text names are
 * compared. So zero can be stated like any other value. In C++, name them in their declared order.
 */
#ifndef LAYERWALK_CLAIMS_H
#define LAYERWALK_CLAIMS_H

#include <layerwalk/network.h>

#ifdef __cplusplus
#define LW_UNSTATED_MEMBER                                                                         \
    {}
#else
#define LW_UNSTATED_MEMBER
#endif

LW_BEGIN_DECLS

enum {
    LW_DIM_ANY = -2, /* In a claimed shape. LW_DIM_UNKNOWN there is any open dimension. */
};

/* Of one of a layer's inputs or outputs. */
typedef struct lw_tensor_claim {
    const char *name LW_UNSTATED_MEMBER; /* NULL: this optional tensor is left out. */
    const char *from LW_UNSTATED_MEMBER; /* The layer that gives it. NULL: none does. */
    const char *to LW_UNSTATED_MEMBER;   /* One of the layers that use it. NULL: none does. */
    lw_dtype dtype LW_UNSTATED_MEMBER;
    lw_shape shape LW_UNSTATED_MEMBER;
    bool constant LW_UNSTATED_MEMBER;
    bool quantised LW_UNSTATED_MEMBER;
    lw_floats scales LW_UNSTATED_MEMBER;
    lw_ints zero_points LW_UNSTATED_MEMBER;
    int axis LW_UNSTATED_MEMBER;              /* Along which the scales vary. */
    lw_floats values LW_UNSTATED_MEMBER;      /* A constant's elements, as they are stored. */
    const lw_array *array LW_UNSTATED_MEMBER; /* The same, with their type and shape. */
    double tolerance LW_UNSTATED_MEMBER;      /* Absolute, for `scales`, `values` and `array`. */
} lw_tensor_claim;

typedef enum lw_claim_type {
    LW_CLAIM_DESCRIPTOR, /* text: the kind. members: its descriptor struct. */
    LW_CLAIM_RUNTIME,    /* text: a field. */
    LW_CLAIM_NAME,       /* text: the name, or NULL for none. */
    LW_CLAIM_SOURCE_OP,  /* text */
    LW_CLAIM_ID,         /* number */
    LW_CLAIM_SAME,       /* members: the lw_layer. */
    LW_CLAIM_INPUT,      /* number: the index. members: an lw_tensor_claim. */
    LW_CLAIM_OUTPUT,
    LW_CLAIM_INPUT_COUNT, /* number */
    LW_CLAIM_OUTPUT_COUNT,
} lw_claim_type;

/* Made by the macros below. Everything is borrowed, and lasts as long as a list from LW_INTS(). */
typedef struct lw_claim {
    lw_claim_type type;
    const char *text;
    size_t number;
    const void *members;
    const char *initialisers; /* Of `members`, as C source: ".groups = 1, .pads = ...". */
} lw_claim;

typedef struct lw_claims {
    const lw_claim *values;
    size_t count;
} lw_claims;

static inline lw_claim lw_claim_of(lw_claim_type type, const char *text, size_t number,
                                   const void *members, const char *initialisers) {
    lw_claim claim = {type, text, number, members, initialisers};
    return claim;
}

LW_END_DECLS

#ifdef __cplusplus
/* Each descriptor struct again, with the same layout, but with members that may be left out. */
#define LW_FIELD(type, name, usual, summary) LW_TYPE_##type name{};
#define LW_CHOICE(enumeration, name, usual, summary) lw_##enumeration name{};
#define LW_CHOICES(enumeration, name, summary) lw_ints name{};
#define LW_NO_FIELDS char unused{};
#define LW_KIND(TAG, name, family, title, inputs, outputs, summary, ...)                           \
    struct lw_##name##_claim {                                                                     \
        __VA_ARGS__                                                                                \
    };
#include <layerwalk/kinds/all.def>

#define LW_CLAIMED_FIELDS(kind) lw_##kind##_claim
#define LW_CLAIMED(type, ...)                                                                      \
    ([](const type &lw_given) {                                                                    \
        static thread_local type lw_kept;                                                          \
        return &(lw_kept = lw_given);                                                              \
    }(__extension__ type{__VA_ARGS__}))
#define LW_CLAIMS(...) LW_KEPT_LIST(lw_claims, lw_claim, __VA_ARGS__)
#else
#define LW_CLAIMED_FIELDS(kind) lw_##kind##_descriptor
#define LW_CLAIMED(type, ...) (__extension__ & (const type){__VA_ARGS__})
#define LW_CLAIMS(...)                                                                             \
    ((lw_claims){(const lw_claim[]){__VA_ARGS__}, LW_COUNT(((const lw_claim[]){__VA_ARGS__}))})
#endif

/* Its callers have expanded any macros among the initialisers. */
#define LW_CLAIM_MEMBERS(claim, text, number, type, ...)                                           \
    lw_claim_of(claim, text, number, LW_CLAIMED(type, __VA_ARGS__), #__VA_ARGS__)

/* The layer's kind, and some of its fields: LW_LAYER(top_k, .k = 5). */
#define LW_LAYER(kind, ...)                                                                        \
    LW_CLAIM_MEMBERS(LW_CLAIM_DESCRIPTOR, #kind, 0, LW_CLAIMED_FIELDS(kind), __VA_ARGS__)
#define LW_OF_KIND(kind) LW_LAYER(kind, )
/* A tensor supplies this field at run time. */
#define LW_AT_RUN_TIME(field) lw_claim_of(LW_CLAIM_RUNTIME, #field, 0, NULL, "")

/* The name that the file or the program gave the layer, or that it gave none. */
#define LW_NAMED(name) lw_claim_of(LW_CLAIM_NAME, name, 0, NULL, "")
#define LW_UNNAMED LW_NAMED(NULL)
#define LW_SOURCE_OP(name) lw_claim_of(LW_CLAIM_SOURCE_OP, name, 0, NULL, "")
/* Its place in a walk, and that it is this very layer. */
#define LW_ID(id) lw_claim_of(LW_CLAIM_ID, NULL, id, NULL, "")
#define LW_SAME_AS(layer) lw_claim_of(LW_CLAIM_SAME, NULL, 0, layer, "")

/* Members of lw_tensor_claim: LW_INPUT(0, .from = "stem", .dtype = LW_INT8). */
#define LW_INPUT(index, ...)                                                                       \
    LW_CLAIM_MEMBERS(LW_CLAIM_INPUT, NULL, index, lw_tensor_claim, __VA_ARGS__)
#define LW_OUTPUT(index, ...)                                                                      \
    LW_CLAIM_MEMBERS(LW_CLAIM_OUTPUT, NULL, index, lw_tensor_claim, __VA_ARGS__)
#define LW_INPUT_COUNT(count) lw_claim_of(LW_CLAIM_INPUT_COUNT, NULL, count, NULL, "")
#define LW_OUTPUT_COUNT(count) lw_claim_of(LW_CLAIM_OUTPUT_COUNT, NULL, count, NULL, "")

/* LW_LAYER() for the common kinds. */
#define LW_ACTIVATION(...) LW_LAYER(activation, __VA_ARGS__)
#define LW_ARITHMETIC(...) LW_LAYER(arithmetic, __VA_ARGS__)
#define LW_ATTENTION(...) LW_LAYER(attention, __VA_ARGS__)
#define LW_BATCH_NORM(...) LW_LAYER(batch_norm, __VA_ARGS__)
#define LW_BATCH_TO_SPACE(...) LW_LAYER(batch_to_space, __VA_ARGS__)
#define LW_CAST(...) LW_LAYER(cast, __VA_ARGS__)
#define LW_CONCAT(...) LW_LAYER(concat, __VA_ARGS__)
#define LW_CONV(...) LW_LAYER(conv, __VA_ARGS__)
#define LW_CONV_TRANSPOSE(...) LW_LAYER(conv_transpose, __VA_ARGS__)
#define LW_DENSE(...) LW_LAYER(dense, __VA_ARGS__)
#define LW_DEQUANTISE(...) LW_LAYER(dequantise, __VA_ARGS__)
#define LW_FLATTEN(...) LW_LAYER(flatten, __VA_ARGS__)
#define LW_GATHER(...) LW_LAYER(gather, __VA_ARGS__)
#define LW_GLOBAL_POOL(...) LW_LAYER(global_pool, __VA_ARGS__)
#define LW_GROUP_NORM(...) LW_LAYER(group_norm, __VA_ARGS__)
#define LW_INSTANCE_NORM(...) LW_LAYER(instance_norm, __VA_ARGS__)
#define LW_LAYER_NORM(...) LW_LAYER(layer_norm, __VA_ARGS__)
#define LW_LOCAL_RESPONSE_NORM(...) LW_LAYER(local_response_norm, __VA_ARGS__)
#define LW_LP_NORM(...) LW_LAYER(lp_norm, __VA_ARGS__)
#define LW_MATMUL(...) LW_LAYER(matmul, __VA_ARGS__)
#define LW_OPAQUE(...) LW_LAYER(opaque, __VA_ARGS__)
#define LW_PAD(...) LW_LAYER(pad, __VA_ARGS__)
#define LW_PERMUTE(...) LW_LAYER(permute, __VA_ARGS__)
#define LW_POOL(...) LW_LAYER(pool, __VA_ARGS__)
#define LW_QUANTISE(...) LW_LAYER(quantise, __VA_ARGS__)
#define LW_REDUCE(...) LW_LAYER(reduce, __VA_ARGS__)
#define LW_RESHAPE(...) LW_LAYER(reshape, __VA_ARGS__)
#define LW_RESIZE(...) LW_LAYER(resize, __VA_ARGS__)
#define LW_SOFTMAX(...) LW_LAYER(softmax, __VA_ARGS__)
#define LW_SPACE_TO_BATCH(...) LW_LAYER(space_to_batch, __VA_ARGS__)
#define LW_SPLIT(...) LW_LAYER(split, __VA_ARGS__)
#define LW_SQUEEZE(...) LW_LAYER(squeeze, __VA_ARGS__)
#define LW_STRIDED_SLICE(...) LW_LAYER(strided_slice, __VA_ARGS__)
#define LW_UNARY(...) LW_LAYER(unary, __VA_ARGS__)
#define LW_UNSQUEEZE(...) LW_LAYER(unsqueeze, __VA_ARGS__)

#endif
