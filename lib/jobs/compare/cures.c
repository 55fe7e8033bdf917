/* The search for cures. A fault must first be seen to repeat. Then the options that the runner
 * offers are tried, and then its optimiser's passes. */
#include "jobs/compare/cures.h"

#include "diff/result.h"
#include "jobs/compare/retrial.h"
#include "replay/measure.h"

#include <string.h>

typedef struct prescription {
    lw_list cures; /* lw_cure */
    lw_names passes;
    lw_fate unoptimised; /* Cured unless the fault was seen with all optimisation off. */
    bool is_cured_unoptimised;
} prescription;

static bool has_codes(const lw_network *network) {
    bool has = false;
    for (size_t id = 0; !has && id < network->layers.count; id++) {
        const lw_layer *layer = lw_network_layer(network, id);
        has = lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_QUANTISATION ||
              (lw_multiplies(layer->descriptor.kind) &&
               !lw_is_precision(layer->inputs[0]->array.dtype));
    }
    return has;
}

/* NULL after the last. */
static const lw_remedy *next_remedy(const lw_defendant *side, const lw_remedy *previous) {
    size_t index = previous != NULL ? (size_t)(previous - side->optimiser.remedies) + 1 : 0;
    while (index < side->optimiser.remedy_count && side->optimiser.remedies[index].is_for_codes &&
           !has_codes(side->network)) {
        index++;
    }
    return index < side->optimiser.remedy_count ? &side->optimiser.remedies[index] : NULL;
}

static lw_status try_cure(lw_retrial *self, const char *backend, const char *in_own_code,
                          prescription *found) {
    lw_sighting seen;
    LW_TRY(lw_retry_once(self, backend, &seen));
    LW_TRY(seen.fate == LW_FATE_CURED ? lw_retry(self, backend, &seen) : LW_OK);
    lw_cure cure = {backend, in_own_code, .error_after = seen.error};
    return seen.fate == LW_FATE_CURED ? lw_list_push(&found->cures, &cure, sizeof cure, self->error)
                                      : LW_OK;
}

static void append_joined(lw_text *text, lw_names names, const char *separator) {
    for (size_t i = 0; i < names.count; i++) {
        lw_text_format(text, "%s%s", i > 0 ? separator : "", names.values[i]);
    }
}

static lw_status try_passes(lw_retrial *self, prescription *found) {
    lw_defendant *side = &self->sides[self->side];
    lw_sighting seen;
    LW_TRY(lw_retry(self, lw_backend_without(side, (lw_names){0}), &seen));
    found->unoptimised = seen.fate;
    found->is_cured_unoptimised = seen.fate == LW_FATE_CURED;
    if (!found->is_cured_unoptimised) {
        return LW_OK;
    }
    LW_TRY(lw_find_passes(self, &found->passes));
    lw_text text = {0};
    lw_text_format(&text, "set %s to \"", side->optimiser.setting);
    append_joined(&text, found->passes, side->optimiser.separator);
    lw_text_append(&text, "\"");
    const char *in_own_code = text.failed ? NULL : lw_arena_string(&side->arena, text.data);
    lw_text_free(&text);
    LW_TRY(in_own_code != NULL ? LW_OK : LW_NO_MEMORY(self->error));
    return try_cure(self, lw_backend_without(side, found->passes),
                    found->passes.count > 0 ? in_own_code : NULL, found);
}

static lw_status prescribe(lw_retrial *self, prescription *found) {
    lw_defendant *side = &self->sides[self->side];
    for (const lw_remedy *next = NULL; (next = next_remedy(side, next)) != NULL;) {
        LW_TRY(try_cure(self, lw_backend_with(side, next->option), next->in_own_code, found));
    }
    return side->optimiser.setting != NULL ? try_passes(self, found) : LW_OK;
}

static void append_advice(lw_text *text, const lw_cure *cure) {
    lw_text_format(text, "-b %s", cure->setting);
    if (cure->in_own_code != NULL) {
        lw_text_format(text, "; in your own code, %s", cure->in_own_code);
    }
}

static void add_sentence(lw_diff_storage *storage, const char **sentences, const char *sentence) {
    storage->out_of_memory |= sentence == NULL;
    if (sentence == NULL || (*sentences != NULL && strstr(*sentences, sentence) != NULL)) {
        return;
    }
    *sentences = lw_arena_format(&storage->arena, "%s%s%s", *sentences != NULL ? *sentences : "",
                                 *sentences != NULL ? " " : "", sentence);
    storage->out_of_memory |= *sentences == NULL;
}

/* A culprit that is on both sides has the cures of each. */
static void add_cures(lw_diff_storage *storage, lw_culprit *culprit, const lw_list *found) {
    size_t count = culprit->cure_count + found->count;
    lw_cure *cures = lw_arena_alloc(&storage->arena, count, sizeof *cures);
    storage->out_of_memory |= cures == NULL;
    for (size_t i = 0; cures != NULL && i < count; i++) {
        lw_cure cure = i < culprit->cure_count ? culprit->cures[i]
                                               : ((lw_cure *)found->items)[i - culprit->cure_count];
        cure.setting = lw_diff_string(storage, cure.setting);
        cure.in_own_code =
            cure.in_own_code != NULL ? lw_diff_string(storage, cure.in_own_code) : NULL;
        cure.error_before = lw_relative_error(&culprit->measure);
        cures[i] = cure;
    }
    culprit->cures = cures;
    culprit->cure_count = cures != NULL ? count : 0;
    if (found->count > 0) {
        lw_text text = {0};
        append_advice(&text, found->items);
        add_sentence(storage, &culprit->workaround, text.failed ? NULL : text.data);
        lw_text_free(&text);
    }
}

/* What to say of a fault that turning optimisation off does not cure. */
static const char *const uncured[] = {
    [LW_FATE_WRONG] = ("It is wrong with optimisation off too: the fault is in the runtime's "
                       "kernel, not in a pass."),
    [LW_FATE_DIFFERS] = "The runs differ with optimisation off too.",
    [LW_FATE_FAILS] = "No pass was looked for, because the run fails with optimisation off.",
    [LW_FATE_VARIES] = "No pass was looked for, because the fault comes and goes.",
};

static lw_status treat_steady_fault(lw_retrial *self, lw_diff_storage *storage, lw_culprit *culprit,
                                    prescription *found) {
    LW_TRY(prescribe(self, found));
    for (size_t i = 0; i < found->passes.count; i++) {
        lw_diff_add_name(storage, &culprit->passes, found->passes.values[i]);
    }
    if (found->is_cured_unoptimised && found->passes.count == 0) {
        add_sentence(storage, &culprit->detail,
                     "It goes away with optimisation off, but not with passes turned off by name.");
    } else if (found->unoptimised != LW_FATE_CURED && culprit->side != LW_SIDE_UNKNOWN &&
               culprit->cause != LW_CAUSE_OVERFLOW) {
        add_sentence(storage, &culprit->detail, uncured[found->unoptimised]);
    }
    return LW_OK;
}

/* Passes change a race's timing, so none is to blame for one. */
static lw_status treat_rare_fault(lw_retrial *self, lw_diff_storage *storage, lw_culprit *culprit,
                                  lw_tally usual, prescription *found) {
    lw_defendant *side = &self->sides[self->side];
    const char *sentence =
        usual.runs > 0
            ? lw_arena_format(&side->arena,
                              "The backend is not repeatable here: run again on the same "
                              "sample, it was wrong in %zu of %zu runs.",
                              usual.wrong, usual.runs)
            : "No cure was looked for, because the fault does not always come back when "
              "its sample is run alone.";
    add_sentence(storage, &culprit->detail, sentence);
    for (const lw_remedy *next = NULL;
         usual.wrong > 0 && (next = next_remedy(side, next)) != NULL;) {
        lw_cure cure = {.setting = lw_backend_with(side, next->option),
                        .in_own_code = next->in_own_code};
        lw_tally tally;
        if (cure.setting != NULL && lw_cures_rare_fault(self, cure.setting, usual, &tally)) {
            cure.error_after = tally.error;
            add_sentence(storage, &culprit->detail,
                         lw_arena_format(&side->arena, "With %s it was right in all of %zu.",
                                         next->option, tally.runs));
            LW_TRY(lw_list_push(&found->cures, &cure, sizeof cure, self->error));
            break;
        }
    }
    /* That the traced run was right was chance. */
    if (culprit->cause == LW_CAUSE_HIDDEN_BY_TRACING && usual.runs > 0) {
        culprit->cause = lw_measure_cause(&culprit->measure);
    }
    return LW_OK;
}

/* A fault that is always there may still give other garbage each time. */
static lw_status treat(lw_retrial *self, lw_diff_storage *storage, lw_culprit *culprit) {
    bool repeats = false;
    LW_TRY(lw_fault_repeats(self, &repeats));
    lw_tally tally = !repeats && culprit->against_replay ? lw_count_faults(self) : (lw_tally){0};
    prescription found = {.unoptimised = LW_FATE_CURED};
    lw_status status = repeats || (tally.runs > 0 && tally.wrong == tally.runs)
                           ? treat_steady_fault(self, storage, culprit, &found)
                           : treat_rare_fault(self, storage, culprit, tally, &found);
    add_cures(storage, culprit, &found.cures);
    lw_list_free(&found.cures);
    return status;
}

static bool has_options(const lw_defendant *side) {
    return side->optimiser.setting != NULL || next_remedy(side, NULL) != NULL;
}

lw_status lw_find_cures(lw_defendant sides[2], const lw_diff_options *options, lw_diff *diff,
                        lw_error *error) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    lw_case *cases = storage->cases.items;
    lw_retrial self = {.sides = sides, .options = options, .diff = diff, .error = error};
    lw_status status = LW_OK;
    for (; self.culprit < diff->culprit_count; self.culprit++) {
        lw_culprit *culprit = &cases[self.culprit].culprit;
        for (self.side = LW_SIDE_A; status == LW_OK && self.side <= LW_SIDE_B; self.side++) {
            if (has_options(&sides[self.side]) && lw_may_be_on(culprit, self.side)) {
                status = treat(&self, storage, culprit);
            }
        }
    }
    lw_list_free(&self.trials);
    LW_TRY(status);
    return lw_diff_publish(storage, error);
}

void lw_cure_failure(lw_defendant *side, lw_error *error) {
    lw_retrial self = {.sides = side};
    prescription found = {0};
    bool repeats = false;
    if (has_options(side) && lw_fault_repeats(&self, &repeats) == LW_OK && repeats &&
        prescribe(&self, &found) == LW_OK && found.cures.count > 0) {
        /* The advice must outlast a long message. */
        const int most_quoted = 1400;
        bool is_of_passes = found.is_cured_unoptimised && found.cures.count == 1;
        lw_text text = {0};
        lw_text_format(&text, "%.*s\nIt loads and runs with%s", most_quoted, error->message,
                       is_of_passes ? "out " : "");
        if (is_of_passes) {
            lw_text_append(&text, found.passes.count == 0 ? "optimisation" : "");
            append_joined(&text, found.passes, " and ");
            lw_text_append(&text, ":");
        }
        lw_text_append(&text, " ");
        append_advice(&text, found.cures.items);
        if (!text.failed) {
            lw_error_set(error, error->status, "%s", text.data);
        }
        lw_text_free(&text);
    }
    lw_list_free(&found.cures);
    lw_list_free(&self.trials);
}
