/* Weights and values that are meant to differ may move an output, but destroy no part of it. */
#include "diff/loss/loss.h"

#include <math.h>

static bool is_a_selection(const lw_spot *host) {
    const lw_layer *layer = host->declared != NULL ? host->declared->producer : NULL;
    return layer != NULL &&
           lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_REDUCTION &&
           lw_behaviour_of(layer).steps && host->steps.scale == 0;
}

static void note_selection(const lw_inquiry *inquiry, const lw_pair *pair) {
    lw_diff_note(inquiry->storage,
                 "Output \"%s\" is a selection that any error reshuffles, so only the layers "
                 "before it were judged.",
                 pair->values[0]->tensor);
}

/* The tensors that an output holds whole, itself first. The caller frees the const lw_tensor *. */
static lw_status list_contents(const lw_tensor *output, lw_list *contents, lw_error *error) {
    LW_TRY(output != NULL ? lw_list_push(contents, &output, sizeof output, error) : LW_OK);
    for (size_t next = 0; next < contents->count && next < LW_LONGEST_STRETCH; next++) {
        const lw_layer *layer = ((const lw_tensor **)contents->items)[next]->producer;
        if (layer == NULL) {
            continue;
        }
        lw_kind kind = layer->descriptor.kind;
        bool joins = kind == LW_KIND_CONCAT || kind == LW_KIND_STACK;
        size_t held = joins ? layer->input_count : lw_only_rearranges(layer);
        for (size_t i = 0; i < held; i++) {
            LW_TRY(lw_list_push(contents, &layer->inputs[i], sizeof(lw_tensor *), error));
        }
    }
    return LW_OK;
}

/* A cache is an input with more joined to it, or what attention gives beside its result. */
static bool is_a_cache(const lw_list *contents) {
    bool is_cache = false;
    bool is_joined = false;
    bool is_read = false; /* By the model too. */
    for (size_t i = 0; i < contents->count; i++) {
        const lw_tensor *tensor = ((const lw_tensor **)contents->items)[i];
        const lw_layer *layer = tensor->producer;
        if (layer != NULL && layer->descriptor.kind == LW_KIND_CONCAT) {
            is_joined = true;
            is_read |= tensor->is_output && tensor->user_count > 0;
        } else if (layer != NULL) {
            is_cache |= lw_kind_describe(layer->descriptor.kind)->family == LW_FAMILY_ATTENTION &&
                        tensor != layer->outputs[0];
        }
        bool is_picked = layer != NULL && (layer->descriptor.kind == LW_KIND_GATHER ||
                                           layer->descriptor.kind == LW_KIND_SPLIT);
        const lw_tensor *source = is_picked ? layer->inputs[0] : tensor;
        is_cache |= is_joined && source->role == LW_TENSOR_INPUT &&
                    (is_read || source->array.shape.rank > 3);
    }
    return is_cache;
}

lw_status lw_find_if_cache(const lw_tensor *output, bool *is_cache, lw_error *error) {
    lw_list contents = {0};
    lw_status status = list_contents(output, &contents, error);
    *is_cache = is_a_cache(&contents);
    lw_list_free(&contents);
    return status;
}

static lw_status find_worst_part(lw_twins *twins, lw_link *link, const lw_pair *pair,
                                 lw_tensor_part *whole, lw_tensor_part *worst) {
    lw_array arrays[2];
    lw_cuts cuts = {0};
    *whole = *worst = (lw_tensor_part){0};
    lw_status status = lw_read_pair(twins, link, pair->values, arrays);
    if (status == LW_OK && lw_shape_equal(&arrays[0].shape, &arrays[1].shape)) {
        status = lw_find_link_cuts(twins, link, &arrays[0].shape, &cuts);
        status = status == LW_OK
                     ? lw_measure_parts(&arrays[twins->host->side], &arrays[twins->guest->side],
                                        &cuts, whole, worst, twins->error)
                     : status;
    }
    lw_cuts_free(&cuts);
    lw_array_free(&arrays[0]);
    lw_array_free(&arrays[1]);
    return status;
}

/* The parts of a concatenation are lost from sight once it is reshaped or joined again. */
static lw_status look_into_contents(lw_twins *twins, const lw_list *contents, lw_victim *victim) {
    for (size_t i = 1; i < contents->count && lw_severity(&victim->part) <= 1; i++) {
        const lw_tensor *tensor = ((const lw_tensor **)contents->items)[i];
        bool is_joined =
            tensor->producer != NULL && tensor->producer->descriptor.kind == LW_KIND_CONCAT;
        lw_link *link = is_joined ? lw_find_spot(twins->host, tensor->key)->link : NULL;
        const lw_pair *pair = link != NULL ? lw_pair_of_link(twins, link) : NULL;
        if (pair == NULL ||
            lw_comparison_of(twins->inquiry, pair)->outcome == LW_OUTCOME_NOT_COMPARABLE) {
            continue;
        }
        lw_tensor_part whole;
        lw_tensor_part worst;
        LW_TRY(find_worst_part(twins, link, pair, &whole, &worst));
        if (worst.kind == LW_PART_JOINED && lw_severity(&worst) > 1) {
            *victim = (lw_victim){link, worst};
        }
    }
    return LW_OK;
}

static bool is_within_steps(const lw_link *link, const lw_measure *measure) {
    double step = fmax(link->spots[0]->steps.scale, link->spots[1]->steps.scale);
    return measure->max_error <= fmax(lw_vanishing_weight, lw_few_steps * step);
}

static lw_status accuse_drift(lw_inquiry *inquiry, const lw_pair *pair, const lw_victim *victim) {
    lw_diff_storage *storage = inquiry->storage;
    lw_loss loss = {
        .victim = lw_diff_string(storage, victim->link->spots[LW_SIDE_A]->recorded->name),
        .part = victim->part,
        .error_alone = NAN,
    };
    lw_culprit culprit = {.side = LW_SIDE_UNKNOWN,
                          .measure = lw_comparison_of(inquiry, pair)->measure,
                          .loss = lw_arena_copy(&storage->arena, &loss, 1, sizeof loss)};
    LW_TRY(culprit.loss != NULL ? LW_OK : LW_NO_MEMORY(inquiry->error));
    return lw_accuse_drift(inquiry, pair, culprit, loss.part.error / lw_severity(&loss.part));
}

/* The search for the layer costs a few runs of the reference, so an output gets it once. */
static lw_status accuse(lw_inquiry *inquiry, const lw_pair *pair, lw_link *output,
                        const lw_victim *victim) {
    bool is_blamed = output->is_blamed_for_loss;
    lw_diff_note(
        inquiry->storage,
        "Quantised ranges suit the data that they were calibrated on: judge by real inputs.");
    if (!output->was_searched_for_loss && victim->link->spots[LW_SIDE_A]->value != NULL) {
        LW_TRY(lw_blame_loss(inquiry->twins, victim, &is_blamed));
    }
    output->was_searched_for_loss = true;
    output->is_blamed_for_loss = is_blamed;
    inquiry->sample_has_culprit |= is_blamed;
    return is_blamed ? LW_OK : accuse_drift(inquiry, pair, victim);
}

static lw_status judge_parts(lw_inquiry *inquiry, const lw_pair *pair, lw_link *link,
                             const lw_list *contents) {
    lw_twins *twins = inquiry->twins;
    lw_victim victim = {.link = link};
    lw_tensor_part whole;
    LW_TRY(find_worst_part(twins, link, pair, &whole, &victim.part));
    /* These inputs leave all of it at the foot of its range. */
    if (lw_severity(&whole) > 1 &&
        is_within_steps(link, &lw_comparison_of(inquiry, pair)->measure)) {
        return LW_OK;
    }
    LW_TRY(look_into_contents(twins, contents, &victim));
    if (lw_severity(&victim.part) <= 1) {
        return LW_OK;
    }
    const lw_spot *host = lw_host_of(twins, link);
    if (is_a_selection(host)) {
        note_selection(inquiry, pair);
        return lw_blame_lossy_layers(twins, link);
    }
    if (is_a_cache(contents) && host->declared != host->declared->graph->outputs[0]) {
        lw_diff_note(inquiry->storage,
                     "A cache of keys and values has lost much. Caches are judged "
                     "by their effect on the other outputs.");
        return LW_OK;
    }
    return accuse(inquiry, pair, link, &victim);
}

static lw_status check_quantised(lw_inquiry *inquiry, const lw_pair *pair, lw_link *link) {
    if (!lw_is_precision(lw_comparison_of(inquiry, pair)->measure.expected_dtype)) {
        return lw_blame_lossy_layers(inquiry->twins, link);
    }
    lw_list contents = {0};
    lw_status status =
        list_contents(lw_host_of(inquiry->twins, link)->declared, &contents, inquiry->error);
    status = status == LW_OK ? judge_parts(inquiry, pair, link, &contents) : status;
    lw_list_free(&contents);
    return status;
}

lw_status lw_check_twin_output(lw_inquiry *inquiry, const lw_pair *pair) {
    const lw_twins *twins = inquiry->twins;
    lw_link *link = twins->sides[0].spots[pair->values[0]->tensor_id].shown;
    const lw_measure *measure = &lw_comparison_of(inquiry, pair)->measure;
    if (lw_has_mark(inquiry, pair->values[0]->tensor)) {
        return LW_OK;
    }
    if (twins->is_quantised) {
        return check_quantised(inquiry, pair, link);
    }
    double ceiling = lw_limits_of(twins->precision)->drift_ceiling;
    if (!lw_is_precision(measure->expected_dtype) || measure->relative_l2 <= ceiling ||
        is_within_steps(link, measure)) {
        return LW_OK;
    }
    if (is_a_selection(lw_host_of(twins, link))) {
        note_selection(inquiry, pair);
        return LW_OK;
    }
    return lw_accuse_drift(inquiry, pair,
                           (lw_culprit){.side = LW_SIDE_UNKNOWN, .measure = *measure}, ceiling);
}

lw_status lw_check_loss_beside_faults(lw_inquiry *inquiry) {
    const lw_twins *twins = inquiry->twins;
    bool is_meant_alike = twins != NULL && twins->is_quantised && twins->has_models &&
                          inquiry->options.tolerance_count == 0 && !twins->guest->party->poisoned;
    for (size_t i = 0; is_meant_alike && i < twins->links.count; i++) {
        is_meant_alike = lw_link_in(&twins->links, i)->standing != LW_STANDING_DIFFERENT;
    }
    size_t known = inquiry->storage->cases.count;
    for (size_t i = 0;
         is_meant_alike && i < inquiry->pairs.count && inquiry->storage->cases.count == known;
         i++) {
        const lw_pair *pair = lw_pair_at(inquiry, i);
        const lw_comparison *comparison = lw_comparison_of(inquiry, pair);
        bool is_judged = comparison->is_output && !pair->after_random &&
                         comparison->outcome > LW_OUTCOME_CLOSE &&
                         comparison->outcome != LW_OUTCOME_NOT_COMPARABLE;
        LW_TRY(is_judged ? lw_check_twin_output(inquiry, pair) : LW_OK);
    }
    /* A loss is a culprit only if no fault does as much harm, so it comes before them. */
    lw_case *cases = inquiry->storage->cases.items;
    for (size_t i = 0; is_meant_alike && i < inquiry->storage->cases.count; i++) {
        cases[i].growth = cases[i].culprit.loss != NULL ? 1 : cases[i].growth;
    }
    return LW_OK;
}
