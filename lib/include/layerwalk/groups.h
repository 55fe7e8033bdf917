/* A network as a tree of groups: layers make idioms such as attention, idioms make blocks, and
 * blocks make stages. They are found by structure, on the canonical form, so layouts and
 * quantisation play no part, and names only say where sections end. An overview is a cut through
 * this tree. */
#ifndef LAYERWALK_GROUPS_H
#define LAYERWALK_GROUPS_H

#include <layerwalk/network.h>

LW_BEGIN_DECLS

typedef enum lw_idiom {
    LW_IDIOM_LAYER, /* None of those below. */
    LW_IDIOM_CONV,  /* This and dense take in a bias, a norm and an activation. */
    LW_IDIOM_DENSE,
    LW_IDIOM_ACTIVATION,
    LW_IDIOM_NORM,
    LW_IDIOM_EMBEDDING,
    LW_IDIOM_POSITIONS, /* Adds a table that has a row for each position. */
    LW_IDIOM_SHUFFLE,
    LW_IDIOM_ROTARY,
    LW_IDIOM_ATTENTION,
    LW_IDIOM_MLP,
    LW_IDIOM_GATED_MLP,
    LW_IDIOM_SQUEEZE_EXCITE,
    LW_IDIOM_SEPARABLE,
    LW_IDIOM_INVERTED, /* Expands, convolves depthwise and projects, with a shortcut or without. */
    LW_IDIOM_JOIN,     /* An add or a concat, with the norm or the activation after it. */
    LW_IDIOM_RESIDUAL,
    LW_IDIOM_BRANCHES, /* Paths that part at one tensor and meet again. */
    LW_IDIOM_TRANSFORMER,
    LW_IDIOM_CHAIN,  /* One of the copies in a repeat, or a head. */
    LW_IDIOM_REPEAT, /* Its children are alike, and each feeds the next. */
    LW_IDIOM_STAGE,  /* Likewise, but they differ in sizes. */
    LW_IDIOM_HEADS,  /* Its children stand side by side. */
    LW_IDIOM_PYRAMID,
    LW_IDIOM_ARITHMETIC, /* Connected layers without weights of their own. */
    LW_IDIOM_CONTROL,    /* Its sub-graphs, and then the layer that runs them. */
    LW_IDIOM_GRAPH,
    LW_IDIOM_SECTION, /* A stretch of a graph. */
    LW_IDIOM_COUNT,
} lw_idiom;

/* "gated_mlp"; NULL for a value outside the enum. */
LW_API const char *lw_idiom_name(lw_idiom idiom);

typedef enum lw_norm_type {
    LW_NORM_NONE,
    LW_NORM_BATCH,
    LW_NORM_LAYER,
    LW_NORM_RMS,
    LW_NORM_INSTANCE,
    LW_NORM_GROUP,
} lw_norm_type;

/* What matters of a group. A size is 0 if it is unknown, or does not apply. */
typedef struct lw_group_facts {
    int64_t input_width; /* Channels or features; an embedding's rows. */
    int64_t inner_width;
    int64_t width;
    int64_t stride; /* The greatest among the axes, from its input to its result. */
    int64_t heads;  /* Or the groups of a shuffle, or the paths of branches. */
    int64_t key_heads;
    int64_t head_size;
    int64_t levels; /* Of a pyramid. */
    lw_activation_descriptor activation;
    lw_norm_type norm;
    bool is_depthwise;
    bool is_cross;  /* Attention whose keys have another source than its queries. */
    bool has_cache; /* Attention that takes past keys. */
    bool has_rotary;
    bool has_shortcut;
    bool has_constant; /* A concat that joins one on, such as a class token. */
} lw_group_facts;

typedef struct lw_group {
    lw_idiom idiom;
    size_t id;
    const struct lw_group *parent;
    const struct lw_group *const *children; /* Each comes after those that feed it. */
    size_t child_count;
    /* Its chief layer, and that layer's descriptor in canonical form: channels come first. */
    const lw_layer *layer;
    const lw_descriptor *descriptor;
    const lw_graph *graph;
    lw_group_facts facts;
    uint64_t signature; /* Equal for groups with the same facts and children, wired alike. */
    bool is_shortcut;   /* It lies on the short path of its parent. */
} lw_group;

typedef enum lw_membership {
    LW_MEMBER_COMPUTES,
    /* The other two are tucked away. */
    LW_MEMBER_PASSES,   /* It hands on its first input, rearranged or rounded. */
    LW_MEMBER_PREPARES, /* It works on shapes and weights alone, or no output needs it. */
} lw_membership;

typedef struct lw_grouping lw_grouping;

/* `apart` is NULL, or says by layer id which layers must not be in a repeat, a stage or loose
 * arithmetic. No large weight is read. The network must outlive the grouping, which the caller
 * frees. */
LW_API LW_MUST_USE lw_status lw_group_network(const lw_network *network, const bool *apart,
                                              lw_grouping **grouping, lw_error *error);
LW_API void lw_grouping_free(lw_grouping *grouping);

/* The main graph's. */
LW_API const lw_group *lw_grouping_root(const lw_grouping *grouping);
/* Ids are below this, and a group's is greater than its children's. */
LW_API size_t lw_grouping_count(const lw_grouping *grouping);
LW_API const lw_group *lw_grouping_group(const lw_grouping *grouping, size_t id);

/* The childless group that a layer belongs to, or is tucked into. NULL if no group needs it. */
LW_API const lw_group *lw_group_of(const lw_grouping *grouping, const lw_layer *layer);
LW_API lw_membership lw_membership_of(const lw_grouping *grouping, const lw_layer *layer);

LW_END_DECLS

#endif
