/* Twins are two files of one network, such as a model and its conversion. Pairing links each tensor
 * of one with the same tensor of the other, by structure and by values, and never by inner names.
 *
 * One twin is the host: its tensors are taken in order, and its layers are the measure of the
 * other's, the guest's. Links are made on the first sample, and serve all. */
#ifndef LW_DIFF_PAIRING_TWINS_H
#define LW_DIFF_PAIRING_TWINS_H

#include "canon/comparer.h"
#include "canon/steps.h"
#include "diff/inquiry.h"

typedef struct lw_link lw_link;

/* A tensor of one twin. */
typedef struct lw_spot {
    const lw_recorded_tensor *recorded;
    const lw_tensor *declared; /* NULL without the model. */
    lw_steps steps;
    size_t place;         /* In its twin's order. */
    bool is_data;         /* It follows from the elements of an input, and not from shapes alone. */
    bool is_barred;       /* It is to stay unpaired. */
    bool has_fitted_unit; /* Its file does not say what its codes stand for. */
    struct lw_spot *mapped; /* On the host's side: what the user pairs it with. */
    size_t user_count;
    struct lw_spot *next; /* What its only user makes of it. */

    lw_link *link;  /* What later layers start from. */
    lw_link *shown; /* What is compared: the same, unless it is an output that is another's. */
    const lw_link *latest; /* The last link that it is computed from, */
    int products;          /* and how many convolutions or products lie between. */
    size_t seen;           /* The last search that met it. */
    bool was_guessed;

    const lw_recorded_value *value; /* Its first in the sample; NULL if none has elements. */
    const lw_link *lender;          /* During an experiment, whose `loan` stands in for it, */
    lw_recorded_value lent;         /* as this value. */
} lw_spot;

/* Whether the two twins get from the links before a link to that link by the same function. */
typedef enum lw_standing {
    LW_STANDING_OPEN,
    LW_STANDING_SAME,
    LW_STANDING_DIFFERENT,
} lw_standing;

struct lw_link {
    lw_spot *spots[2];   /* By side. */
    lw_axis_order order; /* From the guest's layout to the host's. */
    size_t place;        /* Among the links. */
    lw_pairing pairing;
    bool is_port;   /* The two are outputs of their graphs, and so must be the same. */
    bool is_strict; /* Later links take its shapes to be equal, and not only its elements. */
    /* Both come from earlier links through nodes that are partners. The comparer then has found */
    bool is_aligned;
    lw_list differences; /* these lw_node_difference. */

    lw_standing standing;
    bool is_outright; /* It is different by the comparer alone. */
    bool is_dropped;  /* The two are not the same tensor after all. */
    bool is_hidden;   /* It is different, though the samples do not show that. */
    /* Between quantised twins, all that sets them apart is in one, and adds or multiplies. No
     * rounding explains that, however little it moves the result. */
    bool has_lone_arithmetic;
    bool is_lossy; /* It is the same, but in this sample rounding took much of its result. */
    /* Of an output: the layers that destroy it were sought, and were found. */
    bool was_searched_for_loss;
    bool is_blamed_for_loss;
    lw_measure measure;
    lw_list readers; /* lw_link *: those that have it as a source. */
    size_t pair;     /* 1 + the place of its first pair in the sample, or 0. */
    size_t finding;  /* 1 + the place of the finding that it is part of, or 0. */

    lw_array loan; /* Real numbers, in the layout of `loan_side`. */
    lw_side loan_side;
};

/* The layers between a link and the links that it is computed from, which are its sources. */
typedef struct lw_stretch {
    lw_list layers[2];    /* size_t: ids, in order. */
    lw_list sources;      /* lw_link * */
    bool has_lone_source; /* Some source of real numbers is not read as lent by both sides. */
    bool is_misshapen;    /* Lending showed that some source's two tensors differ in size. */
} lw_stretch;

typedef struct lw_twin {
    struct lw_twins *twins;
    lw_side side;
    lw_party *party;
    lw_spot *spots;  /* By tensor id. */
    lw_spot **order; /* Those that are not constant, each after what it is computed from. */
    size_t count;
    lw_link **node_links; /* By the index of a node: the link that its result has. */
    size_t search;        /* That of the last stretch. */
    lw_recording view;    /* The run, with loans in place of its values. */
    lw_replayer *replayer;
} lw_twin;

typedef struct lw_twins {
    lw_inquiry *inquiry;
    lw_twin sides[2];
    lw_twin *host;
    lw_twin *guest;
    lw_list links; /* lw_link *, each after its sources. */
    size_t finding_count;
    bool is_paired;
    bool has_parted; /* Some link's values differ, and so may all that follows. */

    /* Where both models are at hand: */
    bool has_models;
    lw_outline outlines[2];
    lw_comparer comparer;
    lw_list *node_differences; /* By the index of a node of side a: from its partner. */
    bool layouts_differ;

    /* How the two are meant to differ: */
    lw_dtype precision; /* The coarsest in which either keeps values or weights. */
    bool is_quantised;
    bool has_rounding[LW_WEIGHT_QUANTISED + 1];
    size_t rounded_weights[2]; /* By side: how many lie on a grid. */
    bool tunes_weights;        /* The quantiser did more than round most of them. */
    bool tunes_biases;

    lw_arena arena;
    lw_error *error;
} lw_twins;

static inline lw_link *lw_link_in(const lw_list *links, size_t index) {
    return ((lw_link **)links->items)[index];
}

static inline size_t lw_id_in(const lw_list *ids, size_t index) {
    return ((const size_t *)ids->items)[index];
}

static inline const lw_node_difference *lw_difference_in(const lw_list *differences, size_t index) {
    return (const lw_node_difference *)differences->items + index;
}

static inline lw_spot *lw_host_of(const lw_twins *self, const lw_link *link) {
    return link->spots[self->host->side];
}

static inline lw_spot *lw_guest_of(const lw_twins *self, const lw_link *link) {
    return link->spots[self->guest->side];
}

/* Its first pair in the sample, or that of the output which takes its place; NULL if it has none.
 */
static inline lw_pair *lw_pair_of_link(const lw_twins *self, const lw_link *link) {
    size_t place = link->is_dropped ? link->pair : link->spots[self->host->side]->shown->pair;
    return place > 0 ? lw_pair_at(self->inquiry, place - 1) : NULL;
}

/* pairing.c */

/* Takes up the inquiry's sample, and makes the links if it is the first. Fails if the runs had
 * different inputs. */
LW_MUST_USE lw_status lw_pair_twins(lw_twins *self);

/* spots.c */

LW_MUST_USE lw_status lw_twin_open(lw_twins *self, lw_twin *twin);
/* NULL if the run has no such tensor. */
lw_spot *lw_find_spot(const lw_twin *twin, const char *name);
/* Whether it is of the main graph. */
bool lw_is_outermost(const lw_spot *spot);
/* Whether its layer is a convolution or a product, or is made of those. */
bool lw_is_product(const lw_recorded_layer *layer);
/* Adds a link. A spot that has one keeps that for later layers, and only shows the new one. */
LW_MUST_USE lw_status lw_add_link(lw_twins *self, lw_spot *host, lw_spot *guest,
                                  lw_axis_order order, lw_pairing pairing, lw_link **link);
/* Free the stretch even if this fails. */
LW_MUST_USE lw_status lw_find_stretch(lw_twins *self, const lw_link *link, lw_stretch *stretch);
void lw_stretch_free(lw_stretch *stretch);

/* structure.c needs both models. These leave `link` NULL if they make none. */

/* Links a tensor whose layer the guest has too, on the same operands. */
LW_MUST_USE lw_status lw_link_equal_layer(lw_twins *self, lw_spot *host, lw_link **link);
/* Links the result of a node with that of its partner. Unless `may_doubt`, only if it is aligned.
 */
LW_MUST_USE lw_status lw_link_partner(lw_twins *self, lw_spot *host, bool may_doubt,
                                      lw_link **link);

/* alignment.c */

/* The live node whose result the tensor is, or NULL. */
lw_node *lw_node_of(const lw_twins *self, const lw_twin *twin, const lw_spot *spot);
const lw_operand *lw_value_of(const lw_twins *self, const lw_twin *twin, const lw_tensor *tensor);
/* The order in which two tensors are one by the canonical form. */
lw_axis_order lw_canonical_order(const lw_twins *self, const lw_spot *host, const lw_spot *guest);
/* Whether it is a ReLU or a clip without a partner, which the range of the codes does as well. */
bool lw_is_implied_clamp(const lw_node *node, const lw_steps *steps);
/* Whether the link's tensors are the same result of partners, in the order that it has. */
bool lw_joins_partners(const lw_twins *self, const lw_link *link);
/* Sets `is_aligned` and `differences` of such a link. */
LW_MUST_USE lw_status lw_find_differences(lw_twins *self, lw_link *link);
LW_MUST_USE lw_status lw_add_differences(lw_twins *self, lw_link *link, const lw_list *from);
/* Does so for any new link, and lets later ones build on it. */
LW_MUST_USE lw_status lw_align(lw_twins *self, lw_link *link);

/* values.c */

typedef struct lw_match {
    lw_spot *guest; /* NULL if none fits. */
    lw_axis_order order;
    double distance; /* The mean relative difference of the elements. */
} lw_match;

/* The nearest of some orders, or of all that fit if `orders` is NULL. Both need their values. */
LW_MUST_USE lw_status lw_measure_match(lw_twins *self, const lw_spot *host, lw_spot *guest,
                                       const lw_orders *orders, lw_match *match);
/* The coarsest of either model and of either runtime. */
lw_dtype lw_precision_of_runs(const lw_twins *self);
/* Whether the distance is one that two runs of one function can have. */
bool lw_is_match(const lw_twins *self, double distance);
/* Whether the statistics of two values are as near as those of one tensor can be. */
bool lw_are_alike(const lw_twins *self, const lw_statistics *a, const lw_statistics *b);
/* Links a tensor with a free one that has its values. */
LW_MUST_USE lw_status lw_link_by_values(lw_twins *self, lw_spot *host, lw_link **link);
/* Finds what the codes of inner tensors stand for, where their file leaves that out. */
LW_MUST_USE lw_status lw_fit_units(lw_twins *self);
/* Without both models: links a tensor with one of its name and operator. */
LW_MUST_USE lw_status lw_link_namesake(lw_twins *self, lw_spot *host, lw_link **link);
/* Where pairing has lost its way to a tensor, links one before it whose values differ, if what
 * follows bears that out. */
LW_MUST_USE lw_status lw_link_by_guess(lw_twins *self, lw_spot *stalled, lw_link **link);

/* ports.c */

LW_MUST_USE lw_status lw_link_inputs(lw_twins *self);
LW_MUST_USE lw_status lw_check_inputs(lw_twins *self);
LW_MUST_USE lw_status lw_link_outputs(lw_twins *self);
/* A conversion may take and give the very same codes, and state their steps only in its layers. */
void lw_share_steps(lw_spot *a, lw_spot *b);

/* loans.c. All arrays are allocated, and hold real numbers where the tensors hold codes. */

LW_MUST_USE lw_status lw_view_open(lw_twins *self, lw_twin *twin);
LW_MUST_USE lw_status lw_read_real(const lw_twins *self, const lw_twin *twin,
                                   const lw_recorded_value *value, lw_array *array);
/* Gives two arrays of a link, by side, the layout of side a and types that can be compared. */
LW_MUST_USE lw_status lw_make_comparable(const lw_twins *self, const lw_link *link,
                                         lw_array arrays[2]);
/* Has both twins take the guest's values for the sources. `is_lent` is false if some has none. */
LW_MUST_USE lw_status lw_lend_sources(lw_twins *self, lw_stretch *stretch, bool *is_lent);
void lw_take_back_sources(const lw_stretch *stretch);
/* What a twin's layers make of the loans; no data if they cannot be computed. */
LW_MUST_USE lw_status lw_compute(lw_twins *self, lw_twin *twin, lw_spot *spot, lw_array *array);
/* What the host's layers make of a later link if this one has `value`, in the layout of side a, and
 * all that does not follow from it is as recorded. */
LW_MUST_USE lw_status lw_compute_onward(lw_twins *self, lw_link *link, const lw_array *value,
                                        const lw_link *later, lw_array *array);
/* Gives one side's array of a link the layout of side a. It is freed unless it fits `shape`. */
LW_MUST_USE lw_status lw_lay_out_as_a(const lw_twins *self, const lw_link *link, lw_side side,
                                      const lw_shape *shape, lw_array *array);
/* Reads both of a pair's values, by side, and makes them comparable. Free both even if it fails. */
LW_MUST_USE lw_status lw_read_pair(const lw_twins *self, const lw_link *link,
                                   const lw_recorded_value *const values[2], lw_array arrays[2]);
/* Judges the other twin's result, in the layout of side a, as one of this twin's layers. */
LW_MUST_USE lw_status lw_replay_link(lw_twins *self, lw_twin *twin, lw_link *link,
                                     const lw_array *result, lw_replay *replay);

#endif
