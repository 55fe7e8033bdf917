/* The memory behind an lw_diff, and adding to it. */
#ifndef LW_DIFF_RESULT_H
#define LW_DIFF_RESULT_H

#include "base/arena.h"
#include "trace/recording.h"

#include <layerwalk/diff.h>
#include <layerwalk/list.h>

/* A culprit, and what it is merged and ordered by. */
typedef struct lw_case {
    lw_culprit culprit;
    size_t layer_id; /* Of its last layer. */
    double growth;   /* Of an estimate. */
    double weight;   /* The greatest comes first. */
    bool is_added;   /* It shows only on a sample that `compare` added. */
    /* The same for all cases with one explanation, or NULL; and whether that is only a symptom. */
    const char *cause_key;
    bool is_symptom;
} lw_case;

typedef struct lw_diff_storage {
    lw_diff diff; /* First, so that an lw_diff leads to its storage. */
    lw_arena arena;
    lw_list comparisons; /* lw_comparison */
    lw_list cases;       /* lw_case */
    lw_list notes;       /* const char * */
    bool out_of_memory;
} lw_diff_storage;

/* These remember a failure, which lw_diff_publish() reports. A string that was not copied is "". */
const char *lw_diff_string(lw_diff_storage *storage, const char *string);
/* Adds a note, unless it is there already. */
void lw_diff_note(lw_diff_storage *storage, const char *format, ...) LW_PRINTF(2);
/* Adds a copy of a name to a list, unless it is there already. */
void lw_diff_add_name(lw_diff_storage *storage, lw_names *names, const char *name);
/* Gives a culprit copies of some explanations. */
void lw_diff_explain(lw_diff_storage *storage, lw_culprit *culprit, const lw_explanation *given,
                     size_t count);
lw_run_summary lw_diff_copy_run(lw_diff_storage *storage, const lw_run_summary *run);

/* Fails if the runs would agree although something was not judged. */
LW_MUST_USE lw_status lw_require_judged(const lw_diff *diff, lw_error *error);

/* Brings `diff` up to date with the lists, and orders the culprits. */
LW_MUST_USE lw_status lw_diff_publish(lw_diff_storage *storage, lw_error *error);

/* A layer as a result describes it, with strings that the result owns. */
lw_blamed_layer lw_diff_blamed(lw_diff_storage *storage, const lw_recorded_layer *layer,
                               const char *descriptor, lw_side side);
/* The same for a layer of another result. */
lw_blamed_layer lw_diff_copy_layer(lw_diff_storage *storage, lw_blamed_layer layer);

#endif
