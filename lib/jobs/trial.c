/* Running one side of a comparison again. */
#include "jobs/trial.h"

#include <layerwalk/record.h>

#include <string.h>

static const char *copy_text(lw_arena *arena, const char *text, bool *is_whole) {
    const char *copy = text != NULL ? lw_arena_string(arena, text) : NULL;
    *is_whole &= text == NULL || copy != NULL;
    return copy;
}

static lw_status copy_optimiser(void *self, const lw_run_info *info, lw_error *error) {
    lw_defendant *defendant = self;
    lw_arena *arena = &defendant->arena;
    const lw_optimiser *given = &info->optimiser;
    const char **passes = lw_arena_alloc(arena, given->pass_count, sizeof *passes);
    lw_remedy *remedies = lw_arena_alloc(arena, given->remedy_count, sizeof *remedies);
    bool is_whole = passes != NULL && remedies != NULL;
    for (size_t i = 0; is_whole && i < given->pass_count; i++) {
        passes[i] = copy_text(arena, given->passes[i], &is_whole);
    }
    for (size_t i = 0; is_whole && i < given->remedy_count; i++) {
        remedies[i] = given->remedies[i];
        remedies[i].option = copy_text(arena, remedies[i].option, &is_whole);
        remedies[i].in_own_code = copy_text(arena, remedies[i].in_own_code, &is_whole);
    }
    lw_optimiser copy = {passes,
                         given->pass_count,
                         copy_text(arena, given->setting, &is_whole),
                         copy_text(arena, given->separator, &is_whole),
                         remedies,
                         given->remedy_count};
    if (!is_whole) {
        return LW_NO_MEMORY(error);
    }
    defendant->optimiser = copy;
    return LW_OK;
}

static lw_status note_prepared(void *self, const lw_run_info *info, lw_error *error) {
    (void)info;
    (void)error;
    ((lw_defendant *)self)->was_prepared = true;
    return LW_OK;
}

lw_bound_visitor lw_defendant_visitor(lw_defendant *defendant) {
    static const lw_visitor visitor = {.prepared = note_prepared,
                                       .optimiser_known = copy_optimiser};
    return (lw_bound_visitor){&visitor, defendant};
}

/* Appends "name:" and each option but that of `setting`, with a comma after it. Gives that one's
 * value. */
static const char *append_all_but(lw_text *text, lw_defendant *defendant, const char *setting) {
    char *backend = lw_arena_string(&defendant->arena, defendant->backend);
    size_t length = strcspn(setting, "=") + 1;
    const char *value = NULL;
    text->failed |= backend == NULL;
    lw_text_format(text, "%s:", backend != NULL ? strsep(&backend, ":") : "");
    while (backend != NULL && backend[0] != '\0') {
        const char *option = strsep(&backend, ",");
        if (strncmp(option, setting, length) == 0) {
            value = option + length;
        } else {
            lw_text_format(text, "%s,", option);
        }
    }
    return value;
}

static const char *keep_text(lw_defendant *defendant, lw_text *text) {
    const char *kept = text->failed ? NULL : lw_arena_string(&defendant->arena, text->data);
    lw_text_free(text);
    return kept;
}

const char *lw_backend_with(lw_defendant *defendant, const char *option) {
    lw_text text = {0};
    append_all_but(&text, defendant, option);
    lw_text_append(&text, option);
    return keep_text(defendant, &text);
}

const char *lw_backend_without(lw_defendant *defendant, lw_names passes) {
    if (passes.count == 0) {
        return lw_backend_with(defendant, "opt=none");
    }
    lw_text text = {0};
    const char *before = append_all_but(&text, defendant, "disable=");
    lw_text_append(&text, "disable=");
    if (before != NULL && before[0] != '\0') {
        lw_text_format(&text, "%s+", before);
    }
    for (size_t i = 0; i < passes.count; i++) {
        lw_text_format(&text, "%s%s", i > 0 ? "+" : "", passes.values[i]);
    }
    return keep_text(defendant, &text);
}

static bool names_part_of(const char *pattern, const lw_network *network) {
    bool matches = false;
    for (size_t id = 0; !matches && id < lw_network_layer_count(network); id++) {
        matches = lw_layer_matches(lw_network_layer(network, id), pattern);
    }
    for (size_t id = 0; !matches && id < lw_network_tensor_count(network); id++) {
        matches = lw_name_matches(pattern, lw_tensor_key(lw_network_tensor(network, id)));
    }
    return matches;
}

lw_status lw_trial_options(const lw_diff_options *given, const lw_network *network, lw_arena *arena,
                           lw_diff_options *options, lw_error *error) {
    lw_tolerance *kept = lw_arena_alloc(arena, given->tolerance_count, sizeof *kept);
    if (kept == NULL) {
        return LW_NO_MEMORY(error);
    }
    *options = (lw_diff_options){
        .networks = {network, network}, .tolerances = kept, .no_explain = given->no_explain};
    for (size_t i = 0; i < given->tolerance_count; i++) {
        const char *pattern = given->tolerances[i].pattern;
        if (pattern == NULL || names_part_of(pattern, network)) {
            kept[options->tolerance_count++] = given->tolerances[i];
        }
    }
    return LW_OK;
}

typedef struct one_sample {
    const lw_feed *whole;
    size_t index;
} one_sample;

static lw_status give_sample(void *self, size_t index, lw_array *inputs, lw_error *error) {
    (void)index;
    const one_sample *one = self;
    return one->whole->sample(one->whole->self, one->index, inputs, error);
}

lw_status lw_trial_run(const lw_defendant *defendant, const char *backend, lw_repetition repetition,
                       lw_names only, lw_trace *trace, lw_recording **recording, lw_error *error) {
    const lw_feed *whole = &defendant->feed;
    one_sample one = {whole, (repetition.sample - whole->numbering.first) /
                                 (whole->numbering.skipped + 1)};
    lw_feed feed = {
        .sample_count = repetition.count,
        .sample = give_sample,
        .self = &one,
        .numbering.first = repetition.sample,
        .added_count = one.index >= whole->sample_count - whole->added_count ? repetition.count : 0,
    };
    if (trace == NULL) {
        return lw_run_within(defendant->network, backend, defendant->limits, &feed,
                             &(lw_visitor){.wants = lw_wants_nothing}, NULL, error);
    }
    lw_recorder recorder = {.trace = trace, .only = only};
    LW_TRY(lw_run_within(defendant->network, backend, defendant->limits, &feed, lw_record_visitor(),
                         &recorder, error));
    return lw_trace_load(trace, recorder.summary->name, recording, error);
}
