/* A diff or an audit whose culprits are explained. */
#include "explain/explainer.h"

#include "explain/search.h"

static double count_elements(const lw_inquiry *inquiry) {
    double count = 0;
    for (size_t side = 0; side < inquiry->party_count; side++) {
        const lw_recording *run = inquiry->parties[side].recording;
        for (size_t i = 0; i < run->values.count; i++) {
            count += (double)lw_shape_count(&lw_recording_value(run, i)->shape);
        }
    }
    return count;
}

/* Lists, such as pads, and names differ from layer to layer under one cause. Arithmetic is the same
 * in all kinds of layer. */
static const char *key_of(lw_search *search, const lw_finding *found) {
    const lw_explanation *words = &found->words;
    bool has_name = words->mistake == LW_MISTAKE_CONSTANT || words->mistake == LW_MISTAKE_SKIPPED ||
                    words->mistake == LW_MISTAKE_SKIPPED_ALL ||
                    words->mistake == LW_MISTAKE_FUNCTION;
    bool has_value = words->acts_as != NULL && words->acts_as[0] != '[' &&
                     words->mistake != LW_MISTAKE_OTHER_TENSOR &&
                     words->mistake != LW_MISTAKE_ZERO_POINT;
    bool is_arithmetic = (found->row->traits & LW_ROW_OF_RUNS) != 0;
    return lw_say(search, "%s %s %s %s", lw_mistake_name(words->mistake),
                  is_arithmetic ? "" : lw_kind_name(found->kind),
                  words->subject != NULL && !has_name ? words->subject : "",
                  has_value ? words->acts_as : "");
}

/* Most culprits after the first have the cause of an earlier one, and mostly of a recent one. */
static bool has_known_cause(const lw_explainer *self, lw_search *search) {
    const lw_finding *precedents = self->precedents.items;
    size_t count = self->precedents.count;
    search->most_findings = 1;
    for (size_t i = 0; i < lw_smaller(count, LW_MOST_PRECEDENTS); i++) {
        search->precedent = &precedents[count - 1 - i];
        lw_search_row(search, search->precedent->row);
    }
    search->precedent = NULL;
    search->most_findings = LW_MOST_EXPLANATIONS;
    bool has = search->finding_count > 0 &&
               lw_map_get(&self->causes, key_of(search, &search->findings[0])) != NULL;
    search->finding_count = has;
    return has;
}

static lw_status file_findings(lw_explainer *self, lw_diff_storage *storage, lw_search *search,
                               lw_case *explained) {
    const lw_finding *first = &search->findings[0];
    lw_explanation words[LW_MOST_EXPLANATIONS];
    for (size_t i = 0; i < search->finding_count; i++) {
        words[i] = search->findings[i].words;
    }
    lw_diff_explain(storage, &explained->culprit, words, search->finding_count);
    explained->cause_key = lw_diff_string(storage, key_of(search, first));
    explained->is_symptom = (first->row->traits & LW_ROW_SYMPTOM) != 0;
    if (lw_map_get(&self->causes, explained->cause_key) == NULL) {
        lw_finding precedent = {.row = first->row,
                                .numbers = {first->numbers[0], first->numbers[1]}};
        LW_TRY(lw_list_push(&self->precedents, &precedent, sizeof precedent, search->error));
    }
    LW_TRY(lw_map_put(&self->causes, explained->cause_key, self, search->error));
    return search->status;
}

static lw_status search_table(lw_explainer *self, lw_inquiry *inquiry, const lw_fault *fault,
                              lw_search *search) {
    self->shared_work = self->has_shared_work ? self->shared_work : count_elements(inquiry);
    self->has_shared_work = true;
    double own_work = LW_WORK_FOR_A_CULPRIT / (double)(1 + self->search_count);
    search->budget = own_work + self->shared_work;
    bool is_known = has_known_cause(self, search);
    for (const lw_row *row = lw_hypotheses; !is_known && row < lw_hypotheses + lw_row_count;
         row++) {
        if (!fault->is_of_models || (row->traits & LW_ROW_OF_RUNS) == 0) {
            lw_search_row(search, row);
        }
    }
    if (!is_known) {
        self->shared_work = fmax(0, fmin(self->shared_work, search->budget - search->rig.work));
        self->search_count++;
    }
    LW_TRY(search->status);
    if (search->finding_count > 0) {
        lw_case *explained = (lw_case *)inquiry->storage->cases.items + fault->place;
        explained->culprit.explained_side = fault->is_of_models ? LW_SIDE_B : fault->side;
        return file_findings(self, inquiry->storage, search, explained);
    }
    if (search->rig.work >= search->budget && !fault->is_of_models) {
        lw_diff_note(inquiry->storage,
                     "Some culprits are so large or so many that not every "
                     "explanation was tried. `reduce` makes a model of one alone.");
    }
    return LW_OK;
}

static lw_status explain(lw_inquiry_hooks *hooks, lw_inquiry *inquiry, const lw_fault *fault) {
    lw_explainer *self = (lw_explainer *)hooks;
    const lw_replayer *replayer = fault->replayer;
    if (replayer->expected.data == NULL || replayer->region.target->producer == NULL ||
        fault->replay->measure.types_differ) {
        return LW_OK;
    }
    lw_cause cause = fault->replay->cause;
    if (cause == LW_CAUSE_OVERFLOW || cause == LW_CAUSE_UNSPECIFIED_NAN) {
        return lw_keep_error(self, fault, inquiry->error);
    }
    lw_search search;
    lw_status status =
        lw_search_open(&search, fault->replayer, fault->value, fault->replay, inquiry->error);
    status = status == LW_OK ? search_table(self, inquiry, fault, &search) : status;
    lw_search_close(&search);
    return status == LW_OK ? lw_keep_error(self, fault, inquiry->error) : status;
}

/* Narrow sums of few terms stay within a narrow run's limits, and those of many would not. */
static lw_status note_narrow_sums(lw_inquiry_hooks *hooks, lw_inquiry *inquiry,
                                  const lw_fault *fault) {
    static const lw_row row = {.for_region = lw_propose_narrow_sums};
    lw_explainer *self = (lw_explainer *)hooks;
    if (self->has_doubted[fault->side] || fault->replayer->region.layers.count > LW_MOST_FOLDED) {
        return LW_OK;
    }
    self->has_doubted[fault->side] = true;
    lw_search search;
    lw_status status =
        lw_search_open(&search, fault->replayer, fault->value, fault->replay, inquiry->error);
    search.budget = LW_WORK_FOR_A_CULPRIT;
    search.most_findings = 1;
    if (status == LW_OK) {
        lw_search_row(&search, &row);
    }
    if (search.finding_count > 0) {
        lw_text text = {0};
        lw_text_explanation(&text, "it", &search.findings[0].words);
        lw_diff_note(inquiry->storage, "Run %s is within its limits at \"%s\", but %s",
                     lw_side_name(fault->side), fault->replayer->region.target->producer->name,
                     lw_say_text(&search, &text));
    }
    status = status == LW_OK ? search.status : status;
    lw_search_close(&search);
    return status;
}

static lw_status conclude(lw_inquiry_hooks *hooks, lw_inquiry *inquiry) {
    lw_explainer *self = (lw_explainer *)hooks;
    LW_TRY(lw_group_cases(self, inquiry));
    return lw_measure_effects(self, inquiry);
}

lw_status lw_diff_runs(const lw_recording *a, const lw_recording *b, const lw_diff_options *options,
                       lw_diff **diff, lw_error *error) {
    bool explains = options == NULL || !options->no_explain;
    lw_explainer self = {.hooks = {explain, note_narrow_sums, lw_relate_inputs, conclude}};
    lw_status status = lw_inquire(a, b, options, explains ? &self.hooks : NULL, diff, error);
    for (size_t i = 0; i < self.errors.count; i++) {
        lw_own_error *own = (lw_own_error *)self.errors.items + i;
        lw_array_free(&own->right);
        lw_array_free(&own->wrong);
    }
    lw_list_free(&self.errors);
    lw_list_free(&self.precedents);
    lw_map_free(&self.causes);
    return status;
}

lw_status lw_audit_run(const lw_recording *run, const lw_diff_options *options, lw_diff **diff,
                       lw_error *error) {
    return lw_diff_runs(run, NULL, options, diff, error);
}
