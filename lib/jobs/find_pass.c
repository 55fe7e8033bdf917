/* Bisecting a backend's list of passes. The list has the likeliest first, so the first pass whose
 * absence removes a fault is the wrong one, and not one that only prepares the ground for it.
 *
 * A fault may come and go, so nothing is said on the strength of one run. */
#include "jobs/find_pass.h"

#include "diff/result.h"

#include <string.h>

enum {
    REPEATS = 2, /* Runs that must all show the same, for it to be stated. */
};

/* Culprits that one pass causes ask for the same trials. */
typedef struct trial {
    const char *backend;
    lw_side side;
    size_t sample;
    bool audited;
    int repeat;
    bool ran;
    /* For each culprit of the comparison: whether something is found at its place, and whether that
     * is known to be this side's fault. */
    bool *remains;
    bool *is_proved;
} trial;

typedef struct search {
    lw_defendant *sides;
    const lw_diff_options *options;
    const lw_diff *diff; /* NULL if the fault is a failure to run. */
    lw_list trials;
    lw_error *error;

    lw_side side;
    size_t culprit;
} search;

/* Whether a layer is the other, or lies inside it. */
static bool is_within(const lw_network *network, const char *inner, const char *outer) {
    const lw_layer *layer = lw_network_find_layer(network, inner);
    while (layer != NULL && strcmp(lw_layer_name(layer), outer) != 0) {
        layer = lw_graph_owner(lw_layer_graph(layer));
    }
    return layer != NULL || strcmp(inner, outer) == 0;
}

static bool overlap(const lw_network *network, const lw_culprit *a, const lw_culprit *b) {
    for (size_t i = 0; i < a->layer_count; i++) {
        for (size_t j = 0; j < b->layer_count; j++) {
            if (is_within(network, a->layers[i].name, b->layers[j].name) ||
                is_within(network, b->layers[j].name, a->layers[i].name)) {
                return true;
            }
        }
    }
    /* These are found at the outputs, and have no fixed place. */
    return a->cause == b->cause &&
           (a->cause == LW_CAUSE_DRIFT || a->layer_count == 0 || b->layer_count == 0);
}

static bool may_be_on(const lw_culprit *culprit, lw_side side) {
    return culprit->cause != LW_CAUSE_MODELS_DIFFER &&
           (culprit->side == side || culprit->side > LW_SIDE_B);
}

static lw_status judge(const search *self, const lw_recording *recording, trial *result,
                       lw_error *error) {
    const lw_recording *runs[2] = {self->sides[0].recording, self->sides[1].recording};
    runs[result->side] = recording;
    lw_diff *again = NULL;
    lw_diff_options options = *self->options;
    if (result->audited) {
        lw_defendant *side = &self->sides[result->side];
        LW_TRY(lw_trial_options(self->options, side->network, &side->arena, &options, error));
    }
    LW_TRY(result->audited ? lw_audit_run(recording, &options, &again, error)
                           : lw_diff_runs(runs[0], runs[1], &options, &again, error));
    for (size_t i = 0; i < self->diff->culprit_count; i++) {
        for (size_t j = 0; j < again->culprit_count; j++) {
            const lw_culprit *found = &again->culprits[j];
            if ((result->audited || may_be_on(found, result->side)) &&
                overlap(self->sides[result->side].network, &self->diff->culprits[i], found)) {
                result->remains[i] = true;
                result->is_proved[i] |= found->side != LW_SIDE_UNKNOWN && !found->is_estimate;
            }
        }
    }
    lw_diff_free(again);
    return LW_OK;
}

/* Each trial has a temporary trace of its own. One that fails proves nothing. */
static bool run_trial(const search *self, trial *result) {
    lw_trace *trace = NULL;
    lw_recording *recording = NULL;
    lw_error ignored = {0};
    bool ran =
        (self->diff == NULL || lw_trace_open(NULL, LW_TRACE_APPEND, &trace, &ignored) == LW_OK) &&
        lw_trial_run(&self->sides[result->side], result->backend, result->sample, (lw_names){0},
                     trace, &recording, &ignored) == LW_OK &&
        (self->diff == NULL || judge(self, recording, result, &ignored) == LW_OK);
    lw_recording_free(recording);
    lw_trace_close(trace);
    return ran;
}

/* `backend` is NULL if memory ran out. */
static lw_status try_backend(search *self, const char *backend, int repeat, trial *result) {
    lw_defendant *side = &self->sides[self->side];
    const lw_culprit *culprit = self->diff != NULL ? &self->diff->culprits[self->culprit] : NULL;
    size_t culprit_count = culprit != NULL ? self->diff->culprit_count : 1;
    *result = (trial){
        .backend = backend,
        .side = self->side,
        .sample = culprit != NULL ? culprit->sample
                                  : lw_sample_number(side->feed.numbering, side->last_fetched),
        /* To agree with a side that is wrong too is no cure. */
        .audited = culprit != NULL && culprit->side == LW_SIDE_BOTH,
        .repeat = repeat,
        .remains = lw_arena_alloc(&side->arena, culprit_count, sizeof(bool)),
        .is_proved = lw_arena_alloc(&side->arena, culprit_count, sizeof(bool)),
    };
    if (backend == NULL || result->remains == NULL || result->is_proved == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    for (size_t i = 0; i < self->trials.count; i++) {
        const trial *known = (trial *)self->trials.items + i;
        if (known->side == result->side && known->sample == result->sample &&
            known->audited == result->audited && known->repeat == repeat &&
            strcmp(known->backend, backend) == 0) {
            *result = *known;
            return LW_OK;
        }
    }
    result->ran = run_trial(self, result);
    return lw_list_push(&self->trials, result, sizeof *result, self->error);
}

typedef enum outcome {
    OUTCOME_CURED,
    OUTCOME_WRONG,
    OUTCOME_DIFFERS, /* Something is left, which may not be this side's fault. */
    OUTCOME_FAILS,
    OUTCOME_VARIES,
} outcome;

static outcome outcome_of(const search *self, const trial *result) {
    if (!result->ran) {
        return OUTCOME_FAILS;
    }
    if (!result->remains[self->culprit]) {
        return OUTCOME_CURED;
    }
    return result->is_proved[self->culprit] ? OUTCOME_WRONG : OUTCOME_DIFFERS;
}

static lw_status try_repeatedly(search *self, const char *backend, outcome *seen) {
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        trial result;
        LW_TRY(try_backend(self, backend, repeat, &result));
        if (repeat > 0 && outcome_of(self, &result) != *seen) {
            *seen = OUTCOME_VARIES;
            break;
        }
        *seen = outcome_of(self, &result);
    }
    return LW_OK;
}

/* With no passes, all optimisation is off. */
static lw_status try_without(search *self, lw_names passes, outcome *seen) {
    return try_repeatedly(self, lw_trial_backend(&self->sides[self->side], passes), seen);
}

/* The control: without it, a fault that does not come back would pass for one that is cured. */
static lw_status recurs(search *self, bool *does) {
    outcome seen = OUTCOME_VARIES;
    LW_TRY(try_repeatedly(self, self->sides[self->side].backend, &seen));
    *does = self->diff != NULL ? seen == OUTCOME_WRONG || seen == OUTCOME_DIFFERS
                               : seen == OUTCOME_FAILS;
    return LW_OK;
}

/* Tries without the passes `found` and the first `count` of the list. `found` has room for both. */
static lw_status try_first(search *self, const char **found, size_t found_count, size_t count,
                           bool *cured) {
    lw_defendant *side = &self->sides[self->side];
    memcpy(found + found_count, side->optimiser.passes, count * sizeof *found);
    trial result;
    LW_TRY(try_backend(self, lw_trial_backend(side, (lw_names){found, found_count + count}), 0,
                       &result));
    *cured = outcome_of(self, &result) == OUTCOME_CURED;
    return LW_OK;
}

/* The last pass of the shortest curing prefix is needed. If it is not enough, what else is needed
 * lies before it. The passes that this gives have been seen to cure; it gives none if none do. */
static lw_status bisect(search *self, lw_names *passes) {
    lw_defendant *side = &self->sides[self->side];
    size_t enough = side->optimiser.pass_count;
    const char **found = lw_arena_alloc(&side->arena, enough, sizeof *found);
    if (found == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    size_t count = 0;
    bool cured = false;
    LW_TRY(enough > 0 ? try_first(self, found, 0, enough, &cured) : LW_OK);
    for (bool wanting = cured; wanting && enough > 0; wanting = !cured) {
        for (size_t too_few = 0; enough - too_few > 1;) {
            size_t middle = too_few + (enough - too_few) / 2;
            LW_TRY(try_first(self, found, count, middle, &cured));
            *(cured ? &enough : &too_few) = middle;
        }
        found[count++] = side->optimiser.passes[--enough];
        LW_TRY(try_first(self, found, count, 0, &cured));
    }
    outcome seen = OUTCOME_VARIES;
    LW_TRY(cured ? try_without(self, (lw_names){found, count}, &seen) : LW_OK);
    *passes = (lw_names){found, seen == OUTCOME_CURED ? count : 0};
    return LW_OK;
}

static void append_joined(lw_text *text, lw_names names, const char *separator) {
    for (size_t i = 0; i < names.count; i++) {
        lw_text_format(text, "%s%s", i > 0 ? separator : "", names.values[i]);
    }
}

static void append_workaround(lw_text *text, lw_defendant *side, lw_names passes) {
    const char *backend = lw_trial_backend(side, passes);
    text->failed |= backend == NULL;
    lw_text_format(text, "-b %s", backend != NULL ? backend : "");
    if (passes.count > 0) {
        lw_text_format(text, "; in your own code, set %s to \"", side->optimiser.setting);
        append_joined(text, passes, side->optimiser.separator);
        lw_text_append(text, "\"");
    }
}

static void add_sentence(lw_diff_storage *storage, const char **sentences, const char *sentence) {
    if (*sentences != NULL && strstr(*sentences, sentence) != NULL) {
        return;
    }
    *sentences = lw_arena_format(&storage->arena, "%s%s%s", *sentences != NULL ? *sentences : "",
                                 *sentences != NULL ? " " : "", sentence);
    storage->out_of_memory |= *sentences == NULL;
}

/* What to say of a fault that turning optimisation off does not cure. */
static const char *const uncured[] = {
    [OUTCOME_WRONG] = ("It is wrong with optimisation off too: the fault is in the runtime's "
                       "kernel, not in a pass."),
    [OUTCOME_DIFFERS] = "The runs differ with optimisation off too.",
    [OUTCOME_FAILS] = "No pass was looked for, because the run fails with optimisation off.",
    [OUTCOME_VARIES] = "No pass was looked for, because the fault comes and goes.",
};

static lw_status examine(search *self, lw_diff_storage *storage, lw_culprit *culprit) {
    outcome plain = OUTCOME_VARIES;
    LW_TRY(try_without(self, (lw_names){0}, &plain));
    if (plain != OUTCOME_CURED) {
        if (culprit->side != LW_SIDE_UNKNOWN && culprit->cause != LW_CAUSE_OVERFLOW) {
            add_sentence(storage, &culprit->detail, uncured[plain]);
        }
        return LW_OK;
    }
    bool comes_back = false;
    LW_TRY(recurs(self, &comes_back));
    if (!comes_back) {
        add_sentence(storage, &culprit->detail,
                     "No pass was looked for, because the fault does not always come back when its "
                     "sample is run alone.");
        return LW_OK;
    }
    lw_names passes = {0};
    LW_TRY(bisect(self, &passes));
    for (size_t i = 0; i < passes.count; i++) {
        lw_diff_add_name(storage, &culprit->passes, passes.values[i]);
    }
    if (passes.count == 0) {
        add_sentence(storage, &culprit->detail,
                     "It goes away with optimisation off, but not with passes turned off by name.");
    }
    lw_text text = {0};
    append_workaround(&text, &self->sides[self->side], passes);
    add_sentence(storage, &culprit->workaround, lw_text_string(&text));
    storage->out_of_memory |= text.failed;
    lw_text_free(&text);
    return LW_OK;
}

lw_status lw_find_passes(lw_defendant sides[2], const lw_diff_options *options, lw_diff *diff,
                         lw_error *error) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    lw_case *cases = storage->cases.items;
    search self = {.sides = sides, .options = options, .diff = diff, .error = error};
    lw_status status = LW_OK;
    for (; self.culprit < diff->culprit_count; self.culprit++) {
        lw_culprit *culprit = &cases[self.culprit].culprit;
        for (self.side = LW_SIDE_A; status == LW_OK && self.side <= LW_SIDE_B; self.side++) {
            if (sides[self.side].optimiser.setting != NULL && may_be_on(culprit, self.side)) {
                status = examine(&self, storage, culprit);
            }
        }
    }
    lw_list_free(&self.trials);
    LW_TRY(status);
    return lw_diff_publish(storage, error);
}

void lw_explain_failure(lw_defendant *side, lw_error *error) {
    search self = {.sides = side};
    outcome plain = OUTCOME_VARIES;
    bool comes_back = false;
    lw_names passes = {0};
    if (error != NULL && side->optimiser.setting != NULL &&
        try_without(&self, passes, &plain) == LW_OK && plain == OUTCOME_CURED &&
        recurs(&self, &comes_back) == LW_OK && comes_back && bisect(&self, &passes) == LW_OK) {
        /* The advice must outlast a long message. */
        const int most_quoted = 1400;
        lw_text text = {0};
        lw_text_format(&text, "%.*s\nIt loads and runs without ", most_quoted, error->message);
        lw_text_append(&text, passes.count == 0 ? "optimisation" : "");
        append_joined(&text, passes, " and ");
        lw_text_append(&text, ": ");
        append_workaround(&text, side, passes);
        if (!text.failed) {
            lw_error_set(error, error->status, "%s", text.data);
        }
        lw_text_free(&text);
    }
    lw_list_free(&self.trials);
}
