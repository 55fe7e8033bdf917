/* Keeping and publishing what a diff finds. */
#include "diff/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *lw_side_name(lw_side side) {
    static const char *const names[] = {"a", "b", "both", "unknown"};
    return names[side];
}

const char *lw_outcome_name(lw_outcome outcome) {
    static const char *const names[LW_OUTCOME_COUNT] = {
        "identical", "close", "inherited", "tie", "wrong", "not_comparable",
    };
    return names[outcome];
}

const char *lw_pairing_name(lw_pairing pairing) {
    static const char *const names[] = {
        [LW_PAIRED_BY_NAME] = "name",
        [LW_PAIRED_BY_STRUCTURE] = "structure",
        [LW_PAIRED_BY_VALUES] = "values",
        [LW_PAIRED_BY_MAPPING] = "mapping",
    };
    return (size_t)pairing < LW_COUNT(names) ? names[pairing] : "";
}

const char *lw_cause_name(lw_cause cause) {
    static const char *const names[] = {
        [LW_CAUSE_VALUES] = "values",
        [LW_CAUSE_SHAPE] = "shape",
        [LW_CAUSE_TYPE] = "type",
        [LW_CAUSE_NAN] = "nan",
        [LW_CAUSE_INFINITY] = "infinity",
        [LW_CAUSE_OVERFLOW] = "overflow",
        [LW_CAUSE_UNSPECIFIED_NAN] = "unspecified_nan",
        [LW_CAUSE_MODELS_DIFFER] = "models_differ",
        [LW_CAUSE_DRIFT] = "drift",
        [LW_CAUSE_HIDDEN_BY_TRACING] = "hidden_by_tracing",
        [LW_CAUSE_QUANTISATION] = "quantisation",
        [LW_CAUSE_MISSED_MARK] = "missed_mark",
    };
    return names[cause];
}

const char *lw_metric_name(lw_metric metric) {
    static const char *const names[LW_METRIC_COUNT] = {"sqnr", "top1", "top5", "kl"};
    return names[metric];
}

const char *lw_loss_reason_name(lw_loss_reason reason) {
    static const char *const names[LW_LOSS_REASON_COUNT] = {
        "unknown", "clipped",      "shared_scale", "outlier",
        "coarse",  "weight_scale", "weights",      "bias_overflow",
    };
    return names[reason];
}

const char *lw_diff_string(lw_diff_storage *storage, const char *string) {
    const char *copy = lw_arena_string(&storage->arena, string);
    storage->out_of_memory |= copy == NULL;
    return copy != NULL ? copy : "";
}

static bool contains(lw_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.values[i], name) == 0) {
            return true;
        }
    }
    return false;
}

void lw_diff_note(lw_diff_storage *storage, const char *format, ...) {
    char note[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (!contains((lw_names){storage->notes.items, storage->notes.count}, note)) {
        const char *copy = lw_diff_string(storage, note);
        storage->out_of_memory |= lw_list_push(&storage->notes, &copy, sizeof copy, NULL) != LW_OK;
    }
}

void lw_diff_add_name(lw_diff_storage *storage, lw_names *names, const char *name) {
    if (contains(*names, name)) {
        return;
    }
    const char **longer = lw_arena_alloc(&storage->arena, names->count + 1, sizeof *longer);
    if (longer == NULL) {
        storage->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < names->count; i++) {
        longer[i] = names->values[i];
    }
    longer[names->count] = lw_diff_string(storage, name);
    *names = (lw_names){longer, names->count + 1};
}

lw_run_summary lw_diff_copy_run(lw_diff_storage *storage, const lw_run_summary *run) {
    lw_run_summary copy = *run;
    const char **texts[] = {&copy.weights_path, &copy.name,    &copy.created, &copy.model_path,
                            &copy.model_hash,   &copy.backend, &copy.version, &copy.options,
                            &copy.method,       &copy.cpu};
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        *texts[i] = lw_diff_string(storage, *texts[i]);
    }
    return copy;
}

static const char *copy_word(lw_diff_storage *storage, const char *word) {
    return word != NULL ? lw_diff_string(storage, word) : NULL;
}

void lw_diff_explain(lw_diff_storage *storage, lw_culprit *culprit, const lw_explanation *given,
                     size_t count) {
    lw_explanation *copies = lw_arena_alloc(&storage->arena, count, sizeof *copies);
    storage->out_of_memory |= copies == NULL;
    culprit->explanations = copies;
    culprit->explanation_count = copies != NULL ? count : 0;
    for (size_t i = 0; i < culprit->explanation_count; i++) {
        copies[i] = (lw_explanation){given[i].mistake,
                                     copy_word(storage, given[i].layer),
                                     copy_word(storage, given[i].subject),
                                     copy_word(storage, given[i].stated),
                                     copy_word(storage, given[i].acts_as),
                                     copy_word(storage, given[i].with)};
    }
}

static int compare_cases(const void *left, const void *right) {
    const lw_case *a = left;
    const lw_case *b = right;
    if (a->culprit.is_estimate != b->culprit.is_estimate) {
        return a->culprit.is_estimate ? 1 : -1;
    }
    if (a->growth != b->growth) {
        return a->growth < b->growth ? 1 : -1;
    }
    if (a->weight != b->weight) {
        return a->weight < b->weight ? 1 : -1;
    }
    if (a->layer_id != b->layer_id) {
        return a->layer_id > b->layer_id ? 1 : -1;
    }
    return a->culprit.side != b->culprit.side ? (int)a->culprit.side - (int)b->culprit.side
                                              : (int)a->culprit.cause - (int)b->culprit.cause;
}

lw_status lw_diff_publish(lw_diff_storage *storage, lw_error *error) {
    lw_case *cases = storage->cases.items;
    size_t count = storage->cases.count;
    lw_culprit *culprits = lw_arena_alloc(&storage->arena, count, sizeof *culprits);
    if (culprits == NULL || storage->out_of_memory) {
        return LW_NO_MEMORY(error);
    }
    if (count > 1) {
        qsort(cases, count, sizeof *cases, compare_cases);
    }
    for (size_t i = 0; i < count; i++) {
        culprits[i] = cases[i].culprit;
    }
    lw_diff *diff = &storage->diff;
    diff->differ = count > 0;
    diff->culprits = culprits;
    diff->culprit_count = count;
    diff->comparisons = storage->comparisons.items;
    diff->comparison_count = storage->comparisons.count;
    diff->notes = (lw_names){storage->notes.items, storage->notes.count};
    return LW_OK;
}

void lw_diff_free(lw_diff *diff) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    if (storage == NULL) {
        return;
    }
    lw_list_free(&storage->comparisons);
    lw_list_free(&storage->cases);
    lw_list_free(&storage->notes);
    lw_arena_free(&storage->arena);
    free(storage);
}

lw_blamed_layer lw_diff_copy_layer(lw_diff_storage *storage, lw_blamed_layer layer) {
    const char **texts[] = {&layer.name,          &layer.kind,        &layer.title,
                            &layer.source_op,     &layer.descriptor,  &layer.label,
                            &layer.origin.module, &layer.origin.file, &layer.origin.code};
    for (size_t i = 0; i < LW_COUNT(texts); i++) {
        *texts[i] = lw_diff_string(storage, *texts[i]);
    }
    return layer;
}

lw_blamed_layer lw_diff_blamed(lw_diff_storage *storage, const lw_recorded_layer *layer,
                               const char *descriptor, lw_side side) {
    lw_blamed_layer borrowed = {
        .name = layer->name,
        .kind = layer->kind,
        .title = layer->title,
        .source_op = layer->source_op,
        .descriptor = descriptor,
        .side = side,
        .label = layer->label,
        .origin = layer->origin,
    };
    return lw_diff_copy_layer(storage, borrowed);
}
