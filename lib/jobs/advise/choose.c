/* From the costs of the sources to a ranking and a set of layers. A source goes only when all its
 * holders are kept, so neighbours can be worth more together than apart. */
#include "jobs/advise/study.h"

#include "ops/support/view.h"
#include "replay/limits.h"

#include <math.h>
#include <stdlib.h>

typedef struct choice {
    lw_study *study;
    bool *kept;             /* By layer id. */
    lw_list *held;          /* By layer id, size_t: the sources that it holds. */
    const lw_layer **order; /* Of the kept layers. */
    size_t count;
    size_t room;     /* For how many more. */
    lw_list steps;   /* lw_advice_step: after each move, with NaN for an error not yet simulated. */
    double all_work; /* The multiply-adds of the whole model. */
} choice;

static size_t item(const lw_list *list, size_t index) {
    return ((const size_t *)list->items)[index];
}

static size_t count_missing(const choice *self, const lw_list *holders) {
    size_t count = 0;
    for (size_t i = 0; i < holders->count; i++) {
        count += !self->kept[item(holders, i)];
    }
    return count;
}

static double remaining_cost(const choice *self) {
    const lw_scheme *scheme = &self->study->scheme;
    double cost = 0;
    for (size_t i = 0; i < scheme->source_count; i++) {
        const lw_list *holders = &scheme->sources[i].holders;
        cost += holders->count == 0 || count_missing(self, holders) > 0 ? self->study->costs[i] : 0;
    }
    return cost;
}

static bool contains(const lw_list *list, size_t id) {
    bool does = false;
    for (size_t i = 0; i < list->count; i++) {
        does |= item(list, i) == id;
    }
    return does;
}

/* The cost that goes if these layers are kept too. Each has an equal part in a source. */
static double worth_of(const choice *self, const lw_list *layers) {
    double worth = 0;
    for (size_t i = 0; i < layers->count; i++) {
        const lw_list *held = &self->held[item(layers, i)];
        for (size_t j = 0; !self->kept[item(layers, i)] && j < held->count; j++) {
            const lw_list *holders = &self->study->scheme.sources[item(held, j)].holders;
            bool goes = true;
            for (size_t k = 0; goes && k < holders->count; k++) {
                goes = self->kept[item(holders, k)] || contains(layers, item(holders, k));
            }
            worth +=
                goes ? self->study->costs[item(held, j)] / (double)count_missing(self, holders) : 0;
        }
    }
    return worth;
}

static double share_of_work(const choice *self, const lw_layer *const *layers, size_t count) {
    double own = 0;
    for (size_t i = 0; i < count; i++) {
        own += self->study->multiply_adds[layers[i]->id];
    }
    return self->all_work > 0 ? own / self->all_work : 0;
}

static void keep_layer(choice *self, const lw_layer *layer) {
    if (layer != NULL && !self->kept[layer->id]) {
        self->kept[layer->id] = true;
        self->order[self->count++] = layer;
    }
}

static void keep_layers(choice *self, const lw_list *layers) {
    const lw_scheme *scheme = &self->study->scheme;
    for (size_t i = 0; i < layers->count; i++) {
        const lw_layer *layer = lw_network_layer(scheme->network, item(layers, i));
        const lw_layer *activation = lw_fused_activation(lw_layer_output(layer, 0));
        keep_layer(self, layer);
        if (activation != NULL && !scheme->layers[activation->id].is_narrow) {
            keep_layer(self, activation);
        }
    }
}

static void take_result(const choice *self, const lw_experiment *result, lw_advice_step *step) {
    step->error = sqrt(lw_relative_square(self->study, result->errors));
    step->requantised_error = sqrt(lw_relative_square(self->study, result->requantised_errors));
}

static lw_advice_step *last_step(const choice *self) {
    return (lw_advice_step *)self->steps.items + self->steps.count - 1;
}

static double loss_at(const choice *self, size_t step) {
    const lw_advice_step *steps = self->steps.items;
    return hypot(steps[step].error, steps[step].requantised_error);
}

static bool meets_target(const choice *self, const lw_advice_step *step) {
    return fmax(step->error, step->requantised_error) <= self->study->options->target_error;
}

static lw_status add_step(choice *self, double error) {
    size_t fused = 0;
    for (size_t i = 0; i < self->count; i++) {
        fused += !self->study->scheme.layers[self->order[i]->id].is_narrow;
    }
    lw_advice_step step = {self->count, fused, share_of_work(self, self->order, self->count), error,
                           error};
    return lw_list_push(&self->steps, &step, sizeof step, self->study->error);
}

/* What the runtime takes back from these layers, until their neighbours are kept too. */
static double requantised_cost(const choice *self, const lw_list *layers) {
    const lw_scheme *scheme = &self->study->scheme;
    double cost = 0;
    for (size_t i = 0; i < layers->count; i++) {
        size_t id = item(layers, i);
        if (lw_is_requantised(scheme, self->kept, lw_network_layer(scheme->network, id))) {
            cost += self->study->costs[scheme->layers[id].of_weights - scheme->sources];
        }
    }
    return cost;
}

static bool is_listed(const choice *self, const lw_move *moves, size_t count,
                      const lw_list *layers) {
    for (const lw_move *move = moves; move < moves + count; move++) {
        bool is_same = move->size == count_missing(self, layers);
        for (size_t i = 0; is_same && i < layers->count; i++) {
            is_same = self->kept[item(layers, i)] || contains(move->layers, item(layers, i));
        }
        if (is_same) {
            return true;
        }
    }
    return false;
}

/* The holders of sources that are worth the most for each layer, the best first. */
static size_t list_moves(const choice *self, lw_move *moves, size_t most) {
    const lw_scheme *scheme = &self->study->scheme;
    size_t count = 0;
    for (size_t i = 0; i < scheme->source_count; i++) {
        const lw_list *holders = &scheme->sources[i].holders;
        lw_move move = {holders, count_missing(self, holders), 0};
        if (move.size == 0 || move.size > self->room || is_listed(self, moves, count, holders)) {
            continue;
        }
        move.worth =
            (worth_of(self, holders) + requantised_cost(self, holders)) / (double)move.size;
        if (!(move.worth > (count < most ? 0 : moves[most - 1].worth))) {
            continue;
        }
        count += count < most;
        size_t place = count - 1;
        for (; place > 0 && moves[place - 1].worth < move.worth; place--) {
            moves[place] = moves[place - 1];
        }
        moves[place] = move;
    }
    return count;
}

/* Errors may cancel or add up in step, so the first moves are chosen by simulating them. */
static lw_status plan_moves(choice *self, size_t contests) {
    lw_study *study = self->study;
    for (size_t done = 0; !meets_target(self, last_step(self)); done++) {
        lw_move moves[LW_MOST_RIVALS];
        bool is_contested = done < contests;
        size_t count = list_moves(self, moves, is_contested ? LW_MOST_RIVALS : 1);
        if (count == 0) {
            break;
        }
        double before = loss_at(self, self->steps.count - 1);
        lw_contest contest = {self->kept, moves, count, .loss_before = before * before};
        LW_TRY(is_contested ? lw_hold_contest(study, &contest) : LW_OK);
        self->room -= moves[contest.winner].size;
        keep_layers(self, moves[contest.winner].layers);
        LW_TRY(add_step(self, NAN));
        if (is_contested) {
            take_result(self, contest.result, last_step(self));
        }
    }
    return LW_OK;
}

static int by_gain(const void *left, const void *right) {
    const lw_ranked_layer *a = left;
    const lw_ranked_layer *b = right;
    double keys[][2] = {{a->overflows, b->overflows},
                        {a->gain, b->gain},
                        {a->weights + a->activations, b->weights + b->activations}};
    for (size_t i = 0; i < LW_COUNT(keys); i++) {
        if (keys[i][0] != keys[i][1]) {
            return keys[i][0] < keys[i][1] ? 1 : -1;
        }
    }
    return a->layer->id > b->layer->id ? 1 : -1;
}

static double decibels(double before, double after) {
    return before > 0 ? 10 * log10(before / fmax(after, 0)) : 0;
}

/* The layers that overflow are kept already. Each has the gain of them all, and the other layers'
 * figures are of what is left. */
static lw_ranked_layer rank_layer(const choice *self, size_t id, double total, double left) {
    const lw_study *study = self->study;
    lw_ranked_layer ranked = {lw_network_layer(study->scheme.network, id),
                              .overflows = self->kept[id]};
    double whole = ranked.overflows ? total : left;
    double worth = worth_of(self, &(lw_list){.items = &id, .count = 1});
    /* It is an estimate. Among layers that gain as much, the shares tell more than its digits. */
    ranked.gain = round(10 * decibels(whole, left - worth)) / 10;
    for (size_t i = 0; whole > 0 && i < self->held[id].count; i++) {
        size_t index = item(&self->held[id], i);
        const lw_error_source *source = &study->scheme.sources[index];
        double share = study->costs[index] / whole / (double)source->holders.count;
        *(source->type == LW_SOURCE_WEIGHTS ? &ranked.weights : &ranked.activations) += share;
    }
    ranked.multiply_adds = share_of_work(self, &ranked.layer, 1);
    return ranked;
}

static lw_status rank_layers(const choice *self, double total, lw_ranked_layer **ranking) {
    lw_study *study = self->study;
    size_t layers = study->scheme.network->layers.count;
    *ranking = lw_arena_alloc(study->arena, layers, sizeof **ranking);
    LW_TRY(*ranking != NULL ? LW_OK : LW_NO_MEMORY(study->error));
    double left = remaining_cost(self);
    size_t count = 0;
    for (size_t id = 0; id < layers; id++) {
        if (self->held[id].count > 0) {
            (*ranking)[count++] = rank_layer(self, id, total, left);
        }
    }
    qsort(*ranking, count, sizeof **ranking, by_gain);
    study->advice->ranking = *ranking;
    study->advice->ranking_count = count;
    return LW_OK;
}

/* Simulates some of the steps after `from`, evenly spread up to `to`, in one pass. */
static lw_status verify(choice *self, size_t from, size_t to) {
    lw_study *study = self->study;
    lw_advice_step *steps = self->steps.items;
    size_t count = lw_smaller(to - from, LW_MOST_STEPS);
    size_t places[LW_MOST_STEPS];
    lw_experiment *experiments = NULL;
    LW_TRY(lw_new_experiments(study, count, &experiments));
    for (size_t i = 0; i < count; i++) {
        places[i] = from + (to - from) * (i + 1) / count;
        bool *kept =
            lw_arena_alloc(study->arena, study->scheme.network->layers.count, sizeof *kept);
        LW_TRY(kept != NULL ? LW_OK : LW_NO_MEMORY(study->error));
        for (size_t j = 0; j < steps[places[i]].kept_count; j++) {
            kept[self->order[j]->id] = true;
        }
        experiments[i].selection.kept = kept;
    }
    for (size_t sample = 0; count > 0 && sample < study->options->feed->sample_count; sample++) {
        LW_TRY(lw_study_sample(study, sample));
        LW_TRY(lw_run_experiments(study, experiments, count));
    }
    for (size_t i = 0; i < count; i++) {
        take_result(self, &experiments[i], &steps[places[i]]);
    }
    return LW_OK;
}

/* The first simulated step from `first` on that meets the target, or else the last that is worth
 * its layers. */
static size_t pick_step(const choice *self, size_t first) {
    const lw_advice_step *steps = self->steps.items;
    size_t best = first;
    for (size_t i = first; i < self->steps.count; i++) {
        if (meets_target(self, &steps[i])) {
            return i;
        }
        bool gains = loss_at(self, i) < loss_at(self, best) * (1 - lw_least_gain);
        bool harms = steps[i].requantised_error > steps[first].error * (1 + lw_least_gain);
        best = gains && !harms ? i : best;
    }
    return best;
}

/* The steps just before `place` that are not simulated start after the one that this gives. */
static size_t find_known(const choice *self, size_t place) {
    const lw_advice_step *steps = self->steps.items;
    while (place > 0 && isnan(steps[place].error)) {
        place--;
    }
    return place;
}

/* Narrows down where the target is first met. No step before `first` is a choice. */
static lw_status find_last_step(choice *self, size_t first, size_t *last) {
    const lw_advice_step *steps = self->steps.items;
    for (size_t end = self->steps.count - 1;; end = *last - 1) {
        LW_TRY(verify(self, find_known(self, end), end));
        *last = pick_step(self, first);
        if (*last == 0 || !isnan(steps[*last - 1].error) || !meets_target(self, &steps[*last])) {
            return LW_OK;
        }
    }
}

static lw_status make_plan(choice *self, size_t first, size_t room, size_t contests, size_t *last) {
    self->steps.count = first + 1;
    while (self->count > last_step(self)->kept_count) {
        self->kept[self->order[--self->count]->id] = false;
    }
    self->room = room;
    LW_TRY(plan_moves(self, contests));
    return find_last_step(self, first, last);
}

/* Where several sources each destroy the outputs, no one move gains anything, and contests go by
 * chance. The costs then add up to more than all the error, and a plan by them alone may be better.
 */
static lw_status make_best_plan(choice *self, size_t first, size_t *last) {
    size_t room = self->room;
    double simulated = last_step(self)->error;
    bool is_saturated = remaining_cost(self) > lw_saturated_costs * simulated * simulated;
    if (!is_saturated || self->study->options->target_error > 0) {
        return make_plan(self, first, room, is_saturated ? 0 : LW_MOST_STEPS, last);
    }
    LW_TRY(make_plan(self, first, room, 0, last));
    double by_costs = loss_at(self, *last);
    LW_TRY(make_plan(self, first, room, LW_MOST_STEPS, last));
    return loss_at(self, *last) <= by_costs ? LW_OK : make_plan(self, first, room, 0, last);
}

static lw_status conclude(choice *self, size_t last, lw_ranked_layer *ranking) {
    lw_advice *advice = self->study->advice;
    const lw_advice_step *steps = self->steps.items;
    lw_advice_step *verified = lw_arena_alloc(self->study->arena, last + 1, sizeof *verified);
    LW_TRY(verified != NULL ? LW_OK : LW_NO_MEMORY(self->study->error));
    for (size_t i = 0; i <= last; i++) {
        if (!isnan(steps[i].error)) {
            verified[advice->step_count++] = steps[i];
        }
    }
    advice->steps = verified;
    advice->keep_float = self->order;
    advice->keep_float_count = steps[last].kept_count;
    advice->error_after = steps[last].error;
    advice->requantised_error = steps[last].requantised_error;
    advice->misses_target = advice->target_error > 0 && !meets_target(self, &steps[last]);
    for (size_t i = advice->keep_float_count; i < self->count; i++) {
        self->kept[self->order[i]->id] = false;
    }
    for (size_t i = 0; i < advice->ranking_count; i++) {
        ranking[i].is_kept = self->kept[ranking[i].layer->id];
    }
    return LW_OK;
}

static lw_status choose(choice *self) {
    lw_study *study = self->study;
    const lw_scheme *scheme = &study->scheme;
    double total = remaining_cost(self);
    LW_TRY(add_step(self, study->advice->error_before));
    for (size_t i = 0; i < scheme->source_count; i++) {
        const lw_list *holders = &scheme->sources[i].holders;
        for (size_t j = 0; j < holders->count; j++) {
            LW_TRY(lw_list_push(&self->held[item(holders, j)], &i, sizeof i, study->error));
        }
        if (study->overflows[i]) {
            keep_layers(self, holders);
        }
    }
    study->advice->overflowing_count = self->count;
    LW_TRY(self->count > 0 ? add_step(self, NAN) : LW_OK);
    size_t first = self->steps.count - 1;
    LW_TRY(verify(self, 0, first));
    size_t last = 0;
    lw_ranked_layer *ranking = NULL;
    LW_TRY(rank_layers(self, total, &ranking));
    LW_TRY(make_best_plan(self, first, &last));
    return conclude(self, last, ranking);
}

lw_status lw_choose_layers(lw_study *study) {
    const lw_advice_options *options = study->options;
    size_t layers = options->network->layers.count;
    size_t usual = options->target_error > 0 ? SIZE_MAX : LW_USUAL_KEPT;
    choice self = {
        .study = study,
        .kept = lw_arena_alloc(study->arena, layers, sizeof *self.kept),
        .held = lw_arena_alloc(study->arena, layers, sizeof *self.held),
        .order = lw_arena_alloc(study->arena, layers, sizeof *self.order),
        .room = options->keep > 0 ? options->keep : usual,
    };
    if (self.kept == NULL || self.held == NULL || self.order == NULL) {
        return LW_NO_MEMORY(study->error);
    }
    for (size_t id = 0; id < layers; id++) {
        self.all_work += study->multiply_adds[id];
    }
    lw_status status = choose(&self);
    for (size_t id = 0; id < layers; id++) {
        lw_list_free(&self.held[id]);
    }
    lw_list_free(&self.steps);
    return status;
}
