/* What becomes of each layer in a picture: which part is drawn, what is tucked away, which blocks
 * repeat, and what the overlay says. */
#ifndef LW_VISITORS_DRAW_PLAN_H
#define LW_VISITORS_DRAW_PLAN_H

#include <layerwalk/draw.h>
#include <layerwalk/list.h>

typedef enum lw_fate {
    LW_FATE_DRAWN,
    LW_FATE_LEFT_OUT,
    /* The rest are tucked into the first drawn layer that they feed, their host. */
    LW_FATE_SHAPE,    /* Arithmetic on shapes. */
    LW_FATE_WEIGHT,   /* Converts or rearranges weights. */
    LW_FATE_ROUNDING, /* Quantises and dequantises again. */
} lw_fate;

typedef struct lw_layer_plan {
    lw_fate fate;
    bool is_pinned; /* It is neither tucked nor folded. */
    const lw_mark *mark;
    const lw_mark *absent; /* The first absent layer that follows it. */
    double value;          /* With that of what it hosts; NaN if there is none. */
    const lw_layer *host;
    const lw_layer *next_tucked; /* From a host through all that it hosts. */
    uint64_t signature;          /* Equal for layers that differ only in names and weights. */
    size_t position;             /* In its graph's order. */
} lw_layer_plan;

typedef struct lw_tensor_plan {
    size_t last_use; /* A position; SIZE_MAX if it is an output, or leaves the part. */
    size_t stamp;    /* Scratch: `slot` holds if this is the user's own stamp. */
    size_t slot;
    size_t run; /* Scratch: the last run of repeats that took it in. */
} lw_tensor_plan;

/* Convolutions of each class have their weights in another order. */
typedef enum lw_conv_class {
    LW_CONV_PLAIN,
    LW_CONV_GROUPED,
    LW_CONV_TRANSPOSED,
    LW_CONV_CLASS_COUNT,
} lw_conv_class;

/* What most layers have, which the picture states once. */
typedef struct lw_custom {
    lw_layout layout;
    const char *weight_layouts[LW_CONV_CLASS_COUNT]; /* NULL where that is the field's default. */
} lw_custom;

typedef struct lw_plan {
    const lw_network *network;
    lw_draw_options options;
    const lw_graph *root;
    lw_layer_plan *layers;   /* By id. */
    lw_tensor_plan *tensors; /* By id. */
    size_t stamps;
    size_t layer_count; /* In the part. */
    size_t tucked_count;
    bool folds;
    lw_custom custom;
    size_t patience; /* The steps that the search for repeats may still take. */

    const lw_mark *absent;       /* The first absent layer that follows none. */
    const lw_mark **next_absent; /* By mark. */
    bool has_values;
    double lowest;
    double highest;
} lw_plan;

static inline lw_layer_plan *lw_plan_of(const lw_plan *plan, const lw_layer *layer) {
    return &plan->layers[lw_layer_id(layer)];
}

static inline lw_tensor_plan *lw_plan_of_tensor(const lw_plan *plan, const lw_tensor *tensor) {
    return &plan->tensors[lw_tensor_id(tensor)];
}

/* The layer of `graph` that is or holds `layer`; NULL if there is none. */
static inline const lw_layer *lw_layer_within(const lw_graph *graph, const lw_layer *layer) {
    while (layer != NULL && lw_layer_graph(layer) != graph) {
        layer = lw_graph_owner(lw_layer_graph(layer));
    }
    return layer;
}

/* plan.c. The caller closes the plan, whatever the outcome. */
LW_MUST_USE lw_status lw_plan_open(lw_plan *plan, const lw_network *network,
                                   const lw_draw_options *options, lw_error *error);
void lw_plan_close(lw_plan *plan);

static inline bool lw_plan_is_turned(const lw_plan *plan) {
    return plan->options.direction == LW_FLOW_RIGHT;
}

static inline bool lw_plan_is_part(const lw_plan *plan) {
    const lw_part *part = &plan->options.part;
    return part->from.count + part->to.count + part->around.count > 0;
}

/* custom.c */

void lw_plan_custom(lw_plan *plan);
/* Whether a box has a row for a field: it is not the default, or else not the custom. */
bool lw_shows_field(const lw_plan *plan, const lw_descriptor *descriptor, const lw_field *field);
/* Appends nothing if the custom is the default. */
void lw_text_custom(lw_text *text, const lw_plan *plan);

/* part.c: sets the root, and leaves out what is not in the part. */
LW_MUST_USE lw_status lw_plan_part(lw_plan *plan, lw_error *error);

/* tuck.c */

LW_MUST_USE lw_status lw_plan_tuck(lw_plan *plan, lw_error *error);
/* Its producer's; LW_FATE_WEIGHT for a constant, and LW_FATE_DRAWN for an input. */
lw_fate lw_tensor_fate(const lw_plan *plan, const lw_tensor *tensor);
/* The tensor that an operand's edge carries, from before any tucked rounding. NULL for no edge. */
const lw_tensor *lw_plan_flow(const lw_plan *plan, const lw_layer *layer, size_t operand);
/* Whether a box shows a constant's elements, and not its shape. */
bool lw_shows_elements(const lw_tensor *tensor);

/* signature.c */
LW_MUST_USE lw_status lw_plan_signatures(lw_plan *plan, lw_error *error);

/* repeats.c */

/* `count` blocks of `period` layers each, one after the other in a graph's order. */
typedef struct lw_repeat {
    const lw_layer *const *order;
    size_t start;
    size_t period;
    size_t count;
    /* If each block feeds the next: the main tensor that the first takes, and the one it gives. */
    const lw_tensor *entry;
    const lw_tensor *exit;
    const lw_tensor *last_exit;    /* What the last gives. */
    const struct lw_repeat *outer; /* The repeat in whose first block it lies. */
} lw_repeat;

/* Appends each lw_repeat between two positions, in order. */
LW_MUST_USE lw_status lw_find_repeats(lw_plan *plan, const lw_layer *const *order, size_t start,
                                      size_t end, lw_list *repeats, lw_error *error);
/* What a layer at any depth of the first block is in another block. */
const lw_layer *lw_repeat_shift(const lw_plan *plan, const lw_repeat *repeat, const lw_layer *layer,
                                size_t block);
/* The layers that one box stands for, within a repeat (or NULL) and all around it. */
size_t lw_member_count(const lw_repeat *repeat);
const lw_layer *lw_member(const lw_plan *plan, const lw_repeat *repeat, const lw_layer *layer,
                          size_t index);

/* order.c: lists a graph's drawn layers in the order that folds best, and the repeats in it. */
LW_MUST_USE lw_status lw_plan_order(lw_plan *plan, const lw_graph *graph, lw_list *order,
                                    lw_list *repeats, lw_error *error);

/* marks.c */

enum {
    LW_HEAT_STEPS = 7,
};

/* Before tucking, and after it. */
LW_MUST_USE lw_status lw_plan_marks(lw_plan *plan, lw_error *error);
void lw_plan_values(lw_plan *plan);
/* A value's step on the scale, and the value at which a step begins. */
int lw_heat_of(const lw_plan *plan, double value);
double lw_heat_start(const lw_plan *plan, int step);
void lw_text_figure(lw_text *text, const lw_plan *plan, double value);

#endif
