/* Which layers destroy a part of an output. Many lose much and harm nothing, as where channels are
 * all but dead. So the float twin is run on from each of the worst, with only that one's error. */
#include "diff/loss/loss.h"

#include <math.h>
#include <stdlib.h>

typedef struct candidate {
    lw_link *link;
    double severity;  /* Of its own error. */
    bool is_runtimes; /* The guest's runtime has been blamed for one of its layers. */
} candidate;

static int severest_first(const void *left, const void *right) {
    const candidate *a = left;
    const candidate *b = right;
    if (a->severity != b->severity) {
        return a->severity < b->severity ? 1 : -1;
    }
    return a->link->place > b->link->place ? 1 : -1;
}

static bool is_runtime_blamed(const lw_loss_trial *trial) {
    const lw_party *party = trial->twins->guest->party;
    const lw_list *layers = &trial->stretch.layers[trial->twins->guest->side];
    bool is = false;
    for (size_t i = 0; i < layers->count; i++) {
        is |= party->is_culprit[lw_id_in(layers, i)] || party->holds_culprit[lw_id_in(layers, i)];
    }
    return is;
}

/* What a layer makes of values that are lost already says nothing of where they were lost. */
static bool has_lost_source(const lw_loss_trial *trial) {
    bool has = false;
    for (size_t i = 0; i < trial->stretch.sources.count; i++) {
        const lw_pair *pair = lw_pair_of_link(trial->twins, lw_link_in(&trial->stretch.sources, i));
        has |= pair != NULL && lw_comparison_of(trial->twins->inquiry, pair)->measure.relative_l2 >
                                   lw_destroyed_error;
    }
    return has;
}

static lw_status measure_own(lw_twins *twins, bool spares_single_slices, candidate *self) {
    lw_loss_trial trial;
    lw_tensor_part worst = {0};
    lw_status status = lw_loss_trial_open(twins, self->link, &trial);
    trial.cuts.spares_single_slices = spares_single_slices;
    self->is_runtimes = is_runtime_blamed(&trial);
    if (status == LW_OK && trial.has_results && (self->is_runtimes || !has_lost_source(&trial))) {
        status = lw_loss_trial_measure(&trial, &trial.results[twins->guest->side], &worst);
    }
    self->severity = lw_severity(&worst);
    lw_loss_trial_close(&trial);
    return status;
}

/* The links that `last` is computed from, and itself. The caller frees the list of lw_link *. */
static lw_status list_ancestors(lw_twins *twins, const lw_link *last, lw_list *ancestors) {
    bool *is_ancestor = calloc(twins->links.count, sizeof *is_ancestor);
    if (is_ancestor == NULL) {
        return LW_NO_MEMORY(twins->error);
    }
    is_ancestor[last->place] = true;
    lw_status status = LW_OK;
    for (size_t place = last->place + 1; status == LW_OK && place-- > 0;) {
        lw_link *link = lw_link_in(&twins->links, place);
        if (!is_ancestor[place]) {
            continue;
        }
        lw_stretch stretch;
        status = lw_find_stretch(twins, link, &stretch);
        for (size_t i = 0; i < stretch.sources.count; i++) {
            is_ancestor[lw_link_in(&stretch.sources, i)->place] = true;
        }
        lw_stretch_free(&stretch);
        if (status == LW_OK) {
            status = lw_list_push(ancestors, &link, sizeof link, twins->error);
        }
    }
    free(is_ancestor);
    return status;
}

static lw_status list_candidates(lw_twins *twins, const lw_victim *victim, lw_list *candidates) {
    lw_list ancestors = {0};
    lw_status status = list_ancestors(twins, victim->link, &ancestors);
    for (size_t i = 0; status == LW_OK && i < ancestors.count; i++) {
        candidate next = {.link = lw_link_in(&ancestors, i)};
        status = measure_own(twins, victim->part.kind != LW_PART_ONE_SLICE, &next);
        if (status == LW_OK && next.severity > 0) {
            status = lw_list_push(candidates, &next, sizeof next, twins->error);
        }
    }
    lw_list_free(&ancestors);
    if (candidates->count > 1) {
        qsort(candidates->items, candidates->count, sizeof(candidate), severest_first);
    }
    return status;
}

/* The value that the float twin recorded for a link, in the layout of side a. */
static lw_status read_host(lw_twins *twins, const lw_link *link, const lw_shape *shape,
                           lw_array *array) {
    const lw_recorded_value *value = lw_host_of(twins, link)->value;
    LW_TRY(value != NULL ? lw_read_real(twins, twins->host, value, array) : LW_OK);
    return lw_lay_out_as_a(twins, link, twins->host->side, shape, array);
}

/* Allocates the float twin's value with the link's own error added, unless one is unknown. */
static lw_status add_own_error(lw_twins *twins, lw_link *link, lw_array *spoilt) {
    lw_loss_trial trial;
    lw_status status = lw_loss_trial_open(twins, link, &trial);
    if (status == LW_OK && trial.has_results) {
        status = read_host(twins, link, &trial.results[0].shape, spoilt);
    }
    size_t count = status == LW_OK && spoilt->data != NULL ? lw_array_count(spoilt) : 0;
    for (size_t i = 0; i < count; i++) {
        double real = lw_array_get(&trial.results[twins->host->side], i);
        double error = lw_array_get(&trial.results[twins->guest->side], i) - real;
        lw_array_set(spoilt, i, lw_array_get(spoilt, i) + (isfinite(real) ? error : 0));
    }
    lw_loss_trial_close(&trial);
    return status;
}

/* The victim's worst part if only the link erred. It has no error if that cannot be computed. */
static lw_status measure_effect(lw_twins *twins, lw_link *link, const lw_victim *victim,
                                lw_tensor_part *effect) {
    const lw_shape *shape = &victim->link->spots[LW_SIDE_A]->value->shape;
    lw_array spoilt = {0};
    lw_array later = {0};
    lw_array right = {0};
    lw_cuts cuts = {0};
    const lw_array *result = link == victim->link ? &spoilt : &later;
    lw_status status = add_own_error(twins, link, &spoilt);
    if (status == LW_OK && spoilt.data != NULL && result == &later) {
        status = lw_compute_onward(twins, link, &spoilt, victim->link, &later);
        status = status == LW_OK
                     ? lw_lay_out_as_a(twins, victim->link, twins->host->side, shape, &later)
                     : status;
    }
    status = status == LW_OK ? read_host(twins, victim->link, shape, &right) : status;
    status = status == LW_OK ? lw_find_link_cuts(twins, victim->link, shape, &cuts) : status;
    *effect = (lw_tensor_part){0};
    if (status == LW_OK && result->data != NULL && right.data != NULL) {
        lw_tensor_part whole;
        status = lw_measure_parts(&right, result, &cuts, &whole, effect, twins->error);
    }
    lw_cuts_free(&cuts);
    lw_array_free(&spoilt);
    lw_array_free(&later);
    lw_array_free(&right);
    return status;
}

/* The layers are named as the float twin has them, since that is what a quantiser is told of. */
static lw_status accuse_trial(lw_loss_trial *trial, lw_loss loss) {
    lw_twins *twins = trial->twins;
    lw_diff_storage *storage = twins->inquiry->storage;
    LW_TRY(lw_find_reason(trial, &loss));
    loss.victim = lw_diff_string(storage, loss.victim);
    loss.subject = loss.subject != NULL ? lw_diff_string(storage, loss.subject) : NULL;
    const lw_list *layers = &trial->stretch.layers[twins->host->side];
    lw_limit limit = {.absolute = INFINITY};
    lw_accusation accusation = {
        .party = twins->host->party,
        .value = lw_host_of(twins, trial->link)->value,
        .layers = layers->items,
        .layer_count = layers->count,
        .culprit = {.side = LW_SIDE_UNKNOWN,
                    .cause = LW_CAUSE_QUANTISATION,
                    .measure = lw_measure_arrays(&trial->results[0], &trial->results[1], limit),
                    .loss = lw_arena_copy(&storage->arena, &loss, 1, sizeof loss)},
        /* A difference between the models comes first. */
        .growth = -1,
    };
    return accusation.culprit.loss != NULL ? lw_accuse(twins->inquiry, &accusation)
                                           : LW_NO_MEMORY(twins->error);
}

/* Without a victim, the link is its own. */
static lw_status accuse(lw_twins *twins, lw_link *link, lw_loss loss) {
    lw_loss_trial trial;
    lw_status status = lw_loss_trial_open(twins, link, &trial);
    bool can_tell = trial.has_results && lw_host_of(twins, link)->value != NULL;
    trial.cuts.spares_single_slices = loss.part.kind != LW_PART_ONE_SLICE;
    if (status == LW_OK && can_tell && loss.victim == NULL) {
        loss.victim = link->spots[LW_SIDE_A]->recorded->name;
        status = lw_loss_trial_measure(&trial, &trial.results[twins->guest->side], &loss.part);
    }
    status = status == LW_OK && can_tell ? accuse_trial(&trial, loss) : status;
    lw_loss_trial_close(&trial);
    return status;
}

/* Of the first few candidates, the one that does the most harm; NULL unless that is most of it. */
static lw_status find_most_harmful(lw_twins *twins, const lw_victim *victim,
                                   const lw_list *candidates, bool of_runtime, lw_link **source,
                                   lw_tensor_part *greatest) {
    *source = NULL;
    *greatest = (lw_tensor_part){0};
    for (size_t i = 0, tried = 0; i < candidates->count && tried < LW_MOST_RANKED; i++) {
        const candidate *next = (const candidate *)candidates->items + i;
        if (next->is_runtimes != of_runtime) {
            continue;
        }
        lw_tensor_part effect;
        LW_TRY(measure_effect(twins, next->link, victim, &effect));
        tried++;
        if (lw_severity(&effect) > lw_severity(greatest)) {
            *greatest = effect;
            *source = next->link;
        }
    }
    *source = lw_severity(greatest) > lw_main_share * lw_severity(&victim->part) ? *source : NULL;
    return LW_OK;
}

lw_status lw_blame_loss(lw_twins *twins, const lw_victim *victim, bool *is_blamed) {
    lw_list candidates = {0};
    lw_link *faulty = NULL;
    lw_link *source = NULL;
    lw_tensor_part effect = {0};
    lw_status status = list_candidates(twins, victim, &candidates);
    if (status == LW_OK) {
        status = find_most_harmful(twins, victim, &candidates, true, &faulty, &effect);
    }
    if (status == LW_OK && faulty == NULL) {
        status = find_most_harmful(twins, victim, &candidates, false, &source, &effect);
    }
    lw_list_free(&candidates);
    *is_blamed = faulty != NULL || source != NULL;
    lw_loss loss = {.victim = victim->link->spots[LW_SIDE_A]->recorded->name,
                    .part = victim->part,
                    .error_alone = effect.error};
    return status == LW_OK && source != NULL ? accuse(twins, source, loss) : status;
}

lw_status lw_blame_lossy_layers(lw_twins *twins, const lw_link *output) {
    lw_list ancestors = {0};
    lw_link *worst = NULL;
    lw_status status = list_ancestors(twins, output, &ancestors);
    for (size_t i = 0; i < ancestors.count; i++) {
        lw_link *link = lw_link_in(&ancestors, i);
        if (link->is_lossy &&
            (worst == NULL || link->measure.relative_l2 > worst->measure.relative_l2)) {
            worst = link;
        }
    }
    lw_list_free(&ancestors);
    return status == LW_OK && worst != NULL ? accuse(twins, worst, (lw_loss){.error_alone = NAN})
                                            : status;
}

/* A link is lossy by what lies beyond the rounding of its result, so that is no reason. */
static lw_status has_reason(lw_twins *twins, lw_link *link, bool *has) {
    lw_loss_trial trial;
    lw_loss loss = {0};
    lw_status status = lw_loss_trial_open(twins, link, &trial);
    trial.cuts.spares_single_slices = true;
    status = status == LW_OK && trial.has_results ? lw_find_reason(&trial, &loss) : status;
    *has =
        loss.reason != LW_LOSS_UNKNOWN && loss.subject != lw_host_of(twins, link)->recorded->name;
    lw_loss_trial_close(&trial);
    return status;
}

lw_status lw_blame_unexplained_loss(lw_twins *twins) {
    for (size_t i = 0; i < twins->links.count && !twins->inquiry->sample_has_culprit; i++) {
        lw_link *link = lw_link_in(&twins->links, i);
        bool is_explained = true;
        /* One that is lossy only by an infinity, which its codes clip, needs no other reason. */
        bool has_lost_much = link->is_lossy && !link->is_dropped &&
                             (link->measure.relative_l2 > lw_beyond_quantisation ||
                              !lw_measure_has_nonfinite(&link->measure));
        LW_TRY(has_lost_much ? has_reason(twins, link, &is_explained) : LW_OK);
        LW_TRY(is_explained ? LW_OK : accuse(twins, link, (lw_loss){.error_alone = NAN}));
    }
    return LW_OK;
}
