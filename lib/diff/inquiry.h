/* The state of one diff or audit, and its steps. Samples are taken one at a time: match the values,
 * replay those that differ, estimate where replay cannot reach, and check the outputs for drift. */
#ifndef LW_DIFF_INQUIRY_H
#define LW_DIFF_INQUIRY_H

#include "diff/result.h"
#include "replay/measure.h"
#include "replay/replay.h"

/* The best that became of a tensor's values. */
typedef enum lw_coverage {
    LW_UNRECORDED,
    LW_UNPAIRED,
    LW_NOT_COMPARED,
    LW_BY_CHANCE,
    LW_BY_STATISTICS,
    LW_COMPARED,
} lw_coverage;

/* One of the runs. */
typedef struct lw_party {
    const lw_recording *recording;
    const lw_network *network; /* NULL until it is needed, and if it cannot be found. */
    lw_network *loaded;
    bool searched;
    lw_replayer *replayer;
    size_t first_value; /* The current sample's values are those from here to `end_value`. */
    size_t end_value;
    size_t *pair_of;       /* By value: 1 + its place among the sample's pairs, or 0. */
    bool *layer_replayed;  /* By layer id. */
    bool *holds_culprit;   /* By layer id: one inside its sub-graphs was blamed in this sample. */
    bool *is_culprit;      /* By layer id: its runtime was blamed for it in this sample. */
    lw_coverage *coverage; /* By tensor id. */
    bool poisoned; /* A fault in this sample made a NaN or an infinity, which hides what follows. */
    bool has_excused_overflow; /* In this sample. */
} lw_party;

typedef struct lw_pair {
    const lw_recorded_value *values[2]; /* In an audit, the first alone. */
    size_t comparison;
    lw_dtype precision;
    bool unexplained;   /* It differs, and a side could not be replayed. */
    bool by_statistics; /* A side has no elements, so its measure is only a lower bound. */
    bool after_random;  /* It depends on a random layer. */
    bool is_unordered;  /* It was judged as a set, so only what follows it is left to chance. */
    bool is_mask;       /* Where only one side is infinite, the other has a mask's number. */
    double error_in;    /* The worst lw_pair_error() among what it was computed from. */
} lw_pair;

typedef struct lw_accusation {
    const lw_party *party; /* Whose graph the layers and the value are of. */
    const lw_recorded_value *value;
    const size_t *layers; /* Ids, in order. */
    size_t layer_count;
    lw_culprit culprit; /* With its side, cause, measure and detail. */
    double growth;
} lw_accusation;

/* A difference between two models. */
typedef struct lw_model_finding {
    lw_list layers[2]; /* size_t: ids by side, in any order and with repeats. */
    lw_list tensors;   /* const char *: a's name and b's of each pair. */
    size_t layer_id;   /* Of the layer of a at which it first shows. */
    lw_measure measure;
    lw_text detail;
    bool is_hidden;
    bool has_models; /* Otherwise it may as well be the fault of a runtime. */
} lw_model_finding;

typedef struct lw_inquiry lw_inquiry;

/* A new case, straight after the replay that found it. */
typedef struct lw_fault {
    size_t place;      /* Among the cases. */
    lw_side side;      /* Whose model was replayed. */
    bool is_of_models; /* The value is what the other model gives, and not what a run did. */
    lw_replayer *replayer;
    const lw_recorded_value *value;
    const lw_replay *replay;
} lw_fault;

/* For what builds on a verdict, and changes none. */
typedef struct lw_inquiry_hooks lw_inquiry_hooks;
struct lw_inquiry_hooks {
    lw_status (*found)(lw_inquiry_hooks *self, lw_inquiry *inquiry, const lw_fault *fault);
    /* The same for a replay that passed, but is coarse. It has no case. */
    lw_status (*doubted)(lw_inquiry_hooks *self, lw_inquiry *inquiry, const lw_fault *fault);
    /* May append a sentence on two inputs that differ. */
    lw_status (*relate)(const lw_array inputs[2], lw_text *text, lw_error *error);
    lw_status (*finish)(lw_inquiry_hooks *self, lw_inquiry *inquiry); /* After the last sample. */
};

struct lw_inquiry {
    lw_diff_storage *storage;
    lw_inquiry_hooks *hooks; /* May be NULL. */
    lw_diff_options options;
    lw_party parties[2];
    size_t party_count;
    bool models_differ;
    struct lw_twins *twins; /* NULL if the runs are of one model, and names pair their tensors. */
    size_t sample;
    lw_list pairs;       /* lw_pair, of the current sample. */
    bool sample_differs; /* Some pair is not within rounding. */
    bool sample_has_culprit;
    bool sample_has_tie;
    bool sample_has_masked_row; /* In it, one twin has minus infinity for all the scores. */
    bool sample_has_choice;     /* Some tie was in a layer that chooses, and does not only round. */
    /* The sample's first cast of numbers out of range; without a party if there is none. It is
     * blamed only if an output differs. */
    lw_accusation undefined_cast;
    lw_map case_places; /* What identifies a culprit, to its place among the cases. */
    lw_list tallies;    /* Of the outputs that are scored, as pointers. */
    lw_map tallies_by_output;
    void *buffers[2]; /* A chunk each. */
    lw_arena arena;
    lw_error *error;
};

/* As lw_diff_runs(), or without `b` as lw_audit_run(). Without hooks, culprits are neither
 * explained nor merged. */
LW_MUST_USE lw_status lw_inquire(const lw_recording *a, const lw_recording *b,
                                 const lw_diff_options *options, lw_inquiry_hooks *hooks,
                                 lw_diff **diff, lw_error *error);

static inline lw_pair *lw_pair_at(const lw_inquiry *inquiry, size_t index) {
    return &((lw_pair *)inquiry->pairs.items)[index];
}

static inline lw_comparison *lw_comparison_of(const lw_inquiry *inquiry, const lw_pair *pair) {
    return &((lw_comparison *)inquiry->storage->comparisons.items)[pair->comparison];
}

/* Whether `compare` made the sample up, beside those that it was asked for. */
static inline bool lw_sample_is_added(const lw_inquiry *inquiry) {
    const lw_run_summary *run = &inquiry->parties[0].recording->summary;
    return inquiry->sample + run->added_count >= run->sample_count && run->added_count > 0;
}

/* NULL if no layer computes it. */
static inline const lw_recorded_layer *lw_producer_of(const lw_party *party,
                                                      const lw_recorded_value *value) {
    return party->recording->tensors[value->tensor_id].producer;
}

/* Opaque if this version does not know it. */
static inline lw_kind lw_recorded_kind(const lw_recorded_layer *layer) {
    lw_kind kind = LW_KIND_OPAQUE;
    lw_kind_from_name(layer->kind, &kind);
    return kind;
}

/* Tells the options' `progress` that this value of the side's run is about to be judged. Fails if
 * the caller has asked to stop. */
LW_MUST_USE lw_status lw_report_progress(const lw_inquiry *inquiry, size_t side, size_t value);

/* match.c: pairs the sample's values and measures each pair. */
LW_MUST_USE lw_status lw_match_sample(lw_inquiry *inquiry);
/* How a pair's types and shapes compare, with NaN for the figures that need its elements. */
lw_measure lw_measure_types(const lw_pair *pair);
/* Fails, since two inputs, by side, differ as `how` says. */
LW_MUST_USE lw_status lw_refuse_inputs(const lw_inquiry *inquiry,
                                       const lw_recorded_value *const inputs[2], const char *how);

/* models.c */

/* Gives each party the model that the options name for it. */
LW_MUST_USE lw_status lw_adopt_models(lw_inquiry *inquiry);
/* NULL, with a note that says why, if the party's model cannot be found. */
LW_MUST_USE lw_status lw_party_replayer(lw_inquiry *inquiry, lw_side side, lw_replayer **replayer);
/* Whether replaying the run would only repeat it. */
bool lw_party_is_reference(const lw_party *party);

/* blame.c: replays what differs, or in an audit everything. */
LW_MUST_USE lw_status lw_blame_sample(lw_inquiry *inquiry);
/* Counts the layers of a region of the party's model as replayed. */
void lw_mark_replayed(lw_party *party, const lw_region *region);
/* Records that a tie tipped in the region. */
void lw_note_tie(lw_inquiry *self, const lw_region *region);
/* Whether a run has values that only replay can judge, because the other run lacks their elements.
 */
bool lw_has_unchecked_values(const lw_inquiry *inquiry);

/* estimate.c */

/* The pair's error as one number, relative to its size; infinite if it is not one of degree. */
double lw_pair_error(const lw_measure *measure);
/* That of the coarsest arithmetic that may have gone into the pair. */
lw_dtype lw_pair_precision(const lw_inquiry *inquiry, const lw_pair *pair);
/* Sets each pair's `error_in` and `after_random`. */
LW_MUST_USE lw_status lw_trace_errors(lw_inquiry *inquiry);
/* Blames unexplained pairs by how much the error grows in them. */
LW_MUST_USE lw_status lw_estimate_sample(lw_inquiry *inquiry);

/* overflows.c */

/* Judges a value again whose replay found a fault, if an overflow that is no finding is behind it.
 */
LW_MUST_USE lw_status lw_rehear_overflow(lw_inquiry *self, lw_party *party,
                                         const lw_recorded_value *value, lw_replay *replay);
/* Whether an overflow that the value shows changes no output. The party has its replayer. */
LW_MUST_USE lw_status lw_excuse_overflow(lw_inquiry *self, lw_party *party,
                                         const lw_recorded_value *value, bool *is_excused);
/* For a sample without culprits, checks that no model overflows in its own types. */
LW_MUST_USE lw_status lw_check_own_types(lw_inquiry *inquiry);

/* draws.c: for a sample without culprits, checks what holds of any random draw. */
LW_MUST_USE lw_status lw_check_draws(lw_inquiry *inquiry);

/* drift.c: for a sample without culprits, checks that rounding explains the outputs. */
LW_MUST_USE lw_status lw_check_drift(lw_inquiry *inquiry);
/* `explained` is the relative error that would have been no finding. */
LW_MUST_USE lw_status lw_accuse_drift(lw_inquiry *self, const lw_pair *pair, lw_culprit culprit,
                                      double explained);

/* Whether the runs are of two models that are meant to give somewhat different values. */
bool lw_twins_round_differently(const lw_inquiry *inquiry);

/* coverage.c */

/* Adds what became of the sample's values. */
void lw_note_coverage(lw_inquiry *self);
/* Says what was not judged, and what was left out. */
void lw_state_coverage(lw_inquiry *self);

/* accuse.c */

/* Adds a culprit, or another occurrence of one. */
LW_MUST_USE lw_status lw_accuse(lw_inquiry *inquiry, const lw_accusation *accusation);
/* Adds a culprit with layers of both models. It sorts the finding's lists. */
LW_MUST_USE lw_status lw_accuse_both(lw_inquiry *inquiry, lw_model_finding *finding);
/* The same as lw_accuse(), of the data layers of the region that was just replayed. */
LW_MUST_USE lw_status lw_accuse_region(lw_inquiry *inquiry, lw_region *region,
                                       lw_accusation accusation);

/* The user's limits for a pair, by its names in run a; NULL if the built-in ones apply. */
const lw_tolerance *lw_pair_tolerance(const lw_inquiry *inquiry, const lw_pair *pair);

#endif
