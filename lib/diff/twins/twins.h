/* Twins are two files of one network, such as a model and its conversion. Names, layouts and even
 * layers may differ, so their tensors are paired anew for each sample.
 *
 * One side is the host: its layers are computed on the values of the other, the guest. A host
 * tensor is paired with the guest's that has the values which the host's layers and weights give
 * from the pairs before it. Where none has, the graphs suggest a pair, and the layers after it must
 * bear it out. So pairing goes on past a difference, and sees through any folding or fusing. */
#ifndef LW_DIFF_TWINS_TWINS_H
#define LW_DIFF_TWINS_TWINS_H

#include "diff/inquiry.h"
#include "diff/twins/order.h"
#include "diff/twins/steps.h"

enum {
    LW_NEVER = 1 << 20, /* In place of a count of anchors. */
};

/* Quantised weights move a result by a few hundredths; this is a quarter, or 12 dB. */
#define LW_BEYOND_QUANTISATION 0.25

/* A tensor of one side. An anchor is a convolution, a product or a recurrent layer: a conversion
 * folds what is around those, but keeps them. */
typedef struct lw_spot {
    const lw_recorded_tensor *tensor;
    size_t place;  /* In its twin's order. */
    bool is_data;  /* It follows from the elements of an input. */
    bool is_drawn; /* It follows from a random layer. */
    bool is_anchor;
    bool is_deep; /* It is an anchor's result, or follows from one. */
    size_t users;
    struct lw_spot *next; /* What its only user makes of it alone, unless that is an anchor. */
    lw_steps steps;
    size_t seen;

    /* For one sample: */
    const lw_recorded_value *value; /* NULL if it cannot be paired. */
    struct lw_spot *partner;
    lw_order order; /* On the host's side: from the guest's layout. */
    lw_pairing pairing;
    bool is_misshapen; /* The two have different numbers of elements. */
    bool is_first_misshapen;
    bool follows_misshapen; /* It is computed from a tensor of such a pair. */
    bool was_tried;         /* The graphs suggested nothing for it. */
    bool was_open;
    bool is_off; /* Its quantised partner is some steps from its prediction, and not saturated. */
    size_t sources_tried; /* The signature of the pairs that it was last predicted from. */
    int depth;            /* The most anchors on a way to it from the pairs before it. */
    int ahead;            /* The fewest on a way from it to a pair. */
    struct lw_sketch *sketch;
} lw_spot;

typedef struct lw_twin {
    lw_party *party;
    lw_side side;
    lw_spot *spots;  /* By tensor id. */
    lw_spot **order; /* The data of the main graph, each after what it is computed from. */
    size_t count;
    const lw_recording *stand_in; /* If set, its values are read in place of the run's. */
} lw_twin;

typedef struct lw_twins {
    lw_inquiry *inquiry;
    lw_twin host;
    lw_twin guest;
    bool is_quantised; /* Some difference between the two is meant. */
    bool are_both_quantised;
    bool were_layers_compared; /* Once will do, as that needs no sample's values. */
    bool has_nudge;            /* A converter has moved some weights by as much as float16 would. */
    lw_dtype precision;        /* The coarsest in which either keeps values or weights. */
    /* The guest's values as a run of the host's model. The inquiry's `cross` replays it. */
    lw_recording view;
    lw_recorded_value *lent; /* By the host's tensor id. */
    size_t search;
    lw_list stack;
    lw_arena arena; /* For one sample. */
    lw_error *error;
} lw_twins;

static inline const lw_twin *lw_twin_of(const lw_twins *self, lw_side side) {
    return side == self->host.side ? &self->host : &self->guest;
}

/* pairing.c */

/* Sets the inquiry's `twins` if its models call for them. */
LW_MUST_USE lw_status lw_twins_open(lw_inquiry *inquiry);
void lw_twins_close(lw_twins *twins);
/* Pairs the sample's tensors. Fails if the runs had different inputs. */
LW_MUST_USE lw_status lw_twins_pair(lw_twins *self);
/* The spot of a value of one side, and of the host's tensor of a pair. */
lw_spot *lw_twins_spot(const lw_twins *self, lw_side side, const lw_recorded_value *value);
lw_spot *lw_host_spot(const lw_twins *self, const lw_pair *pair);

/* graph.c */

LW_MUST_USE lw_status lw_twin_open(lw_twins *self, lw_twin *twin, lw_side side);
bool lw_kind_is_anchor(lw_kind kind);
/* Brings its `depth` up to date with its inputs'. */
void lw_spot_deepen(const lw_twin *twin, lw_spot *spot);
/* Brings every `depth` and `ahead` up to date. */
void lw_twin_measure(lw_twin *twin);

/* Sets `follows_misshapen` for all that is computed from a tensor. */
void lw_spot_mark_followers(const lw_twin *twin, const lw_spot *first);

/* Whether either of a pair is computed from a tensor whose partner has another size. */
bool lw_follows_misshapen(const lw_spot *host);

/* The nearest pairs that a tensor is computed from. */
typedef struct lw_sources {
    size_t signature;                /* Equal on both sides for the same pairs; 0 for none. */
    size_t last_place;               /* Of their guest tensors. */
    size_t first_candidate;          /* The guest's counterpart lies no earlier. */
    int anchors;                     /* How many lie between. */
    const lw_recorded_layer *anchor; /* The last of those, or NULL. */
} lw_sources;

/* `layers`, if it is not NULL, gets the id of each layer between, in order. */
LW_MUST_USE lw_status lw_find_sources(lw_twins *self, const lw_twin *twin, lw_spot *spot,
                                      lw_sources *sources, lw_list *layers);
/* The same for both tensors of a pair, by side. */
LW_MUST_USE lw_status lw_find_stretches(lw_twins *self, lw_spot *host, lw_sources sources[2],
                                        lw_list layers[2]);

/* view.c */

LW_MUST_USE lw_status lw_view_open(lw_twins *self);
void lw_link(lw_twins *self, lw_spot *host, lw_spot *guest, const lw_order *order,
             lw_pairing pairing);
void lw_unlink(lw_spot *spot);
/* These allocate `array`, as real numbers. */
LW_MUST_USE lw_status lw_read_real(lw_twins *self, const lw_twin *twin, const lw_spot *spot,
                                   lw_array *array);
/* A pair's guest value in the host's layout. */
LW_MUST_USE lw_status lw_read_partner(lw_twins *self, const lw_spot *host, lw_array *array);
/* What the host's layers make of the pairs before a tensor; no data if they cannot be computed. */
LW_MUST_USE lw_status lw_predict(lw_twins *self, const lw_spot *host, lw_array *array);
/* Both of a pair's values as real numbers, in side a's layout. Free both even if this fails. */
LW_MUST_USE lw_status lw_read_pair(lw_twins *self, const lw_spot *host, lw_array arrays[2]);

/* units.c */

bool lw_is_mnn(const lw_network *network);
bool lw_lacks_units(const lw_twin *twin, const lw_spot *spot);
/* Fits the steps of each such tensor to its namesake in the other twin, or bars it from pairing. */
LW_MUST_USE lw_status lw_fit_units(lw_twins *self, const lw_twin *twin, const lw_twin *other);

/* search.c */

typedef struct lw_match {
    lw_spot *guest; /* NULL if there is none. */
    lw_order order;
    double distance; /* Relative to the spread of the guest's values. */
    double score;    /* The distance, with what else speaks against it. */
} lw_match;

/* The layout in which a guest's values are nearest to a host's; no guest if none fits. */
LW_MUST_USE lw_status lw_measure_match(lw_twins *self, const lw_spot *host, const lw_array *values,
                                       lw_spot *guest, lw_match *match);
/* The free guest tensor that has these values. */
LW_MUST_USE lw_status lw_find_match(lw_twins *self, lw_spot *host, const lw_array *values,
                                    lw_match *match);
/* Pairs the two: by name if they are namesakes, and else as `pairing` says. */
void lw_link_match(lw_twins *self, lw_spot *host, const lw_match *match, lw_pairing pairing);
/* Whether the pairs around it are further apart than folding explains. */
bool lw_spot_is_open(const lw_spot *spot);
/* Pairs what has the same values: as recorded, or as predicted from the pairs so far. */
LW_MUST_USE lw_status lw_pair_equals(lw_twins *self, bool predicts);

/* suggest.c: makes one pair whose values differ, where pairing has come to a halt. */
LW_MUST_USE lw_status lw_suggest_pair(lw_twins *self, bool *paired);

/* outputs.c: pairs the outputs that are left over, if the other side has some to spare. */
LW_MUST_USE lw_status lw_pair_outputs(lw_twins *self);

/* judge.c */

/* Finds the pairs that differ because the models do, and what quantisation adds. */
LW_MUST_USE lw_status lw_blame_twins(lw_twins *self);
/* Finds differences behind the pairs that have not been blamed. It is a sample's last step, since
 * it parts some pairs. */
LW_MUST_USE lw_status lw_blame_twin_layers(lw_twins *self);
/* Whether a pair has passed by the built-in limits, and so has its layers still to be compared. */
bool lw_is_open_to_doubt(const lw_twins *self, const lw_pair *pair);
/* Makes a culprit of what differs between the stretches before a pair. */
LW_MUST_USE lw_status lw_accuse_twins(lw_twins *self, const lw_pair *pair,
                                      const lw_measure *measure);
/* The same, of layers that have been found and explained. */
LW_MUST_USE lw_status lw_accuse_stretches(lw_twins *self, const lw_pair *pair,
                                          const lw_list layers[2], const lw_text *detail,
                                          const lw_measure *measure);

/* hidden.c and rounding.c compare the layers of float and of quantised twins. Both sides have their
 * models. */

LW_MUST_USE lw_status lw_blame_hidden(lw_twins *self);
LW_MUST_USE lw_status lw_blame_rounding(lw_twins *self);
/* Whether a layer after the pair may have been folded into the other side's tensor. A ReLU6 that is
 * written as a ReLU and a minimum pairs at the ReLU, if no value reaches 6; the stretches before
 * and after that pair then both seem to differ. */
bool lw_may_be_paired_early(const lw_twins *self, const lw_spot *host);

#endif
