/* Finding blocks that follow one another and are alike: layer for layer, and edge for edge.
 *
 * A layer's next namesakes by signature suggest periods. Where the order repeats with one, the
 * blocks are made to begin where the fewest tensors pass, and their wiring is then checked. */
#include "plan.h"

#include <stdlib.h>

enum {
    MOST_PERIODS = 96, /* That are tried at one layer. */
    LONGEST_PERIOD = 4096,
    LEAST_SAVING = 5,       /* Boxes. */
    LEAST_SIDE_BY_SIDE = 4, /* Fewer, such as a query, a key and a value, read better apart. */
};

#define NOWHERE SIZE_MAX

typedef struct finder {
    lw_plan *plan;
    const lw_layer *const *order;
    size_t start;
    size_t end;
    size_t *next_alike; /* By position from `start`. */
    ptrdiff_t *passing; /* Scratch, for one period. */
    size_t *uses;       /* Likewise. */
} finder;

/* Where a tensor is made: a position in the order, or NOWHERE, and which output it is there. */
typedef struct origin {
    size_t position;
    size_t output;
} origin;

static origin origin_of(const finder *self, const lw_tensor *tensor) {
    const lw_layer *producer = lw_tensor_producer(tensor);
    if (producer == NULL || lw_layer_graph(producer) != lw_layer_graph(self->order[0]) ||
        lw_plan_of(self->plan, producer)->fate != LW_FATE_DRAWN) {
        return (origin){NOWHERE, 0};
    }
    size_t output = 0;
    while (lw_layer_output(producer, output) != tensor) {
        output++;
    }
    return (origin){lw_plan_of(self->plan, producer)->position, output};
}

static bool is_before(origin made, size_t position) {
    return made.position == NOWHERE || made.position < position;
}

static bool is_shifted(origin earlier, origin later, size_t period) {
    return earlier.position != NOWHERE && later.position == earlier.position + period &&
           later.output == earlier.output;
}

static bool spend(const finder *self, size_t steps) {
    self->plan->patience -= steps < self->plan->patience ? steps : self->plan->patience;
    return self->plan->patience > 0;
}

static bool is_echoed(const finder *self, size_t start, size_t position, size_t period) {
    const lw_layer *a = self->order[position];
    const lw_layer *b = self->order[position + period];
    if (!spend(self, 1) ||
        lw_plan_of(self->plan, a)->signature != lw_plan_of(self->plan, b)->signature) {
        return false;
    }
    for (size_t i = 0; i < lw_layer_operand_count(a); i++) {
        const lw_tensor *first = lw_plan_flow(self->plan, a, i);
        const lw_tensor *second = lw_plan_flow(self->plan, b, i);
        if ((first == NULL) != (second == NULL) || !spend(self, 1)) {
            return false;
        }
        if (first != NULL && !is_before(origin_of(self, first), start) &&
            !is_shifted(origin_of(self, first), origin_of(self, second), period)) {
            return false;
        }
    }
    return true;
}

/* For each phase, counts the tensors that a block takes from the one before, and the uses of the
 * layer before the phase. The second period of the stretch stands for all. */
static void count_passing(const finder *self, size_t start, size_t period, size_t length) {
    size_t stamp = ++self->plan->stamps;
    for (size_t i = 0; i <= period; i++) {
        self->passing[i] = 0;
        self->uses[i] = 0;
    }
    size_t end = start + (length < 3 * period ? length : 3 * period);
    for (size_t position = end; position-- > start + period;) {
        for (size_t i = 0; i < lw_layer_operand_count(self->order[position]); i++) {
            const lw_tensor *tensor = lw_plan_flow(self->plan, self->order[position], i);
            origin made = tensor != NULL ? origin_of(self, tensor) : (origin){NOWHERE, 0};
            if (is_before(made, start) || made.position + 1 >= start + 2 * period) {
                continue;
            }
            size_t next = made.position + 1;
            size_t first = next > start + period ? next - start - period : 0;
            self->uses[first] += next >= start + period;
            if (lw_plan_of_tensor(self->plan, tensor)->stamp != stamp) {
                lw_plan_of_tensor(self->plan, tensor)->stamp = stamp;
                size_t past = position + 1 - start - period;
                self->passing[first]++;
                self->passing[past < period ? past : period]--;
            }
        }
    }
    for (size_t i = 1; i < period; i++) {
        self->passing[i] += self->passing[i - 1];
    }
}

/* The fewest tensors, then the most blocks, then the tensor that is used most, as a residual is. */
static size_t choose_phase(const finder *self, size_t start, size_t period, size_t length) {
    count_passing(self, start, period, length);
    size_t best = 0;
    for (size_t phase = 1; phase < period && length - phase >= 2 * period; phase++) {
        bool has_as_many = (length - phase) / period == (length - best) / period;
        if (self->passing[phase] < self->passing[best] ||
            (self->passing[phase] == self->passing[best] && has_as_many &&
             self->uses[phase] > self->uses[best])) {
            best = phase;
        }
    }
    return best;
}

typedef enum wire {
    WIRE_INNER,
    WIRE_CARRIED, /* From the block before. */
    WIRE_SHARED,  /* The same tensor for every block. */
    WIRE_OWN,     /* From outside, and another for each block. */
    WIRE_ODD,
} wire;

static const lw_tensor *flow_at(const finder *self, const lw_repeat *repeat, size_t block,
                                size_t offset, size_t operand) {
    return lw_plan_flow(self->plan, self->order[repeat->start + block * repeat->period + offset],
                        operand);
}

/* How an operand of a block, from the second on, relates to that of the block before. */
static wire classify(const finder *self, const lw_repeat *repeat, size_t block, size_t offset,
                     size_t operand) {
    const lw_tensor *earlier = flow_at(self, repeat, block - 1, offset, operand);
    const lw_tensor *tensor = flow_at(self, repeat, block, offset, operand);
    size_t first = repeat->start + block * repeat->period;
    origin before = origin_of(self, earlier);
    origin made = origin_of(self, tensor);
    if (is_before(made, repeat->start)) {
        if (tensor == earlier) {
            return WIRE_SHARED;
        }
        return is_before(before, repeat->start) &&
                       lw_tensor_get_role(tensor) == lw_tensor_get_role(earlier)
                   ? WIRE_OWN
                   : WIRE_ODD;
    }
    bool is_regular = is_shifted(before, made, repeat->period);
    if (made.position >= first) {
        return is_regular ? WIRE_INNER : WIRE_ODD;
    }
    bool is_first = block == 1 && is_before(before, repeat->start);
    return made.position >= first - repeat->period && (is_regular || is_first) ? WIRE_CARRIED
                                                                               : WIRE_ODD;
}

/* A hash of which of a block's operands are the same tensor. */
static size_t sharing_of(const finder *self, const lw_repeat *repeat, size_t block) {
    size_t stamp = ++self->plan->stamps;
    size_t count = 0;
    size_t hash = 0;
    for (size_t offset = 0; offset < repeat->period; offset++) {
        for (size_t i = 0; i < lw_layer_operand_count(self->order[repeat->start + offset]); i++) {
            const lw_tensor *tensor = flow_at(self, repeat, block, offset, i);
            lw_tensor_plan *known = tensor != NULL ? lw_plan_of_tensor(self->plan, tensor) : NULL;
            if (known != NULL && known->stamp != stamp) {
                known->stamp = stamp;
                known->slot = ++count;
            }
            hash = hash * 1000003 + (known != NULL ? known->slot : 0);
        }
    }
    return hash;
}

static bool is_wired_alike(const finder *self, const lw_repeat *repeat, size_t block, size_t run) {
    for (size_t offset = 0; offset < repeat->period; offset++) {
        for (size_t i = 0; i < lw_layer_operand_count(self->order[repeat->start + offset]); i++) {
            const lw_tensor *tensor = flow_at(self, repeat, block, offset, i);
            if (tensor == NULL) {
                continue;
            }
            wire kind = classify(self, repeat, block, offset, i);
            if (kind == WIRE_ODD || kind != classify(self, repeat, 1, offset, i) ||
                (kind == WIRE_OWN && lw_plan_of_tensor(self->plan, tensor)->run == run)) {
                return false;
            }
        }
    }
    return sharing_of(self, repeat, block) == sharing_of(self, repeat, 0);
}

static void claim_operands(const finder *self, const lw_repeat *repeat, size_t block, size_t run) {
    for (size_t offset = 0; offset < repeat->period; offset++) {
        for (size_t i = 0; i < lw_layer_operand_count(self->order[repeat->start + offset]); i++) {
            const lw_tensor *tensor = flow_at(self, repeat, block, offset, i);
            if (tensor != NULL) {
                lw_plan_of_tensor(self->plan, tensor)->run = run;
            }
        }
    }
}

typedef enum taps {
    TAPS_SAME,
    TAPS_MORE, /* Allowed in the last block, whose results go on to the rest of the graph. */
    TAPS_FEWER,
} taps;

/* Compares the results that are used beyond the blocks with those of the first block. */
static taps compare_taps(const finder *self, const lw_repeat *repeat, size_t block) {
    size_t beyond = repeat->start + repeat->count * repeat->period;
    taps found = TAPS_SAME;
    for (size_t offset = 0; offset < repeat->period; offset++) {
        const lw_layer *first = self->order[repeat->start + offset];
        const lw_layer *layer = self->order[repeat->start + block * repeat->period + offset];
        for (size_t i = 0; i < lw_layer_output_count(first); i++) {
            const lw_tensor *model = lw_layer_output(first, i);
            const lw_tensor *result = lw_layer_output(layer, i);
            if (model == NULL) {
                continue;
            }
            bool was_tapped = lw_plan_of_tensor(self->plan, model)->last_use >= beyond;
            bool is_tapped = lw_plan_of_tensor(self->plan, result)->last_use >= beyond;
            if ((was_tapped && !is_tapped) ||
                (lw_tensor_is_output(model) && !lw_tensor_is_output(result))) {
                return TAPS_FEWER;
            }
            found = is_tapped && !was_tapped ? TAPS_MORE : found;
        }
    }
    return found;
}

/* Cuts the count down to the blocks that are truly alike. */
static void verify(const finder *self, lw_repeat *repeat) {
    size_t run = ++self->plan->stamps;
    size_t block = 1;
    claim_operands(self, repeat, 0, run);
    while (block < repeat->count && spend(self, 8 * repeat->period) &&
           is_wired_alike(self, repeat, block, run)) {
        claim_operands(self, repeat, block++, run);
    }
    repeat->count = block;
    for (block = 1; block < repeat->count; block++) {
        taps found = compare_taps(self, repeat, block);
        if (found != TAPS_SAME) {
            repeat->count = found == TAPS_MORE ? block + 1 : block;
        }
    }
}

/* Of the tensors that pass from block to block, the one that is made last. */
static void find_ports(const finder *self, lw_repeat *repeat) {
    for (size_t offset = 0; offset < repeat->period; offset++) {
        for (size_t i = 0; i < lw_layer_operand_count(self->order[repeat->start + offset]); i++) {
            const lw_tensor *tensor = flow_at(self, repeat, 1, offset, i);
            if (tensor != NULL && classify(self, repeat, 1, offset, i) == WIRE_CARRIED &&
                (repeat->exit == NULL ||
                 origin_of(self, tensor).position > origin_of(self, repeat->exit).position)) {
                repeat->entry = flow_at(self, repeat, 0, offset, i);
                repeat->exit = tensor;
                origin made = origin_of(self, tensor);
                repeat->last_exit = lw_layer_output(
                    self->order[made.position + (repeat->count - 1) * repeat->period], made.output);
            }
        }
    }
}

static size_t saving_of(const lw_repeat *repeat) {
    return repeat->count > 0 ? (repeat->count - 1) * repeat->period : 0;
}

/* The repeat that saves the most boxes, among those that show from this position on. */
static lw_repeat best_at(const finder *self, size_t start) {
    lw_repeat best = {0};
    size_t alike = self->next_alike[start - self->start];
    for (size_t tried = 0; tried < MOST_PERIODS && alike != NOWHERE; tried++) {
        size_t period = alike - start;
        size_t echoed = 0;
        if (period > LONGEST_PERIOD || alike + period > self->end) {
            break;
        }
        alike = self->next_alike[alike - self->start];
        /* A multiple of the best period matters only if it reaches further. */
        size_t best_end = best.start + best.count * best.period;
        if (best.period > 0 && best_end >= start + 2 * period && period % best.period == 0 &&
            (best_end >= self->end || !is_echoed(self, start, best_end - period, period))) {
            continue;
        }
        while (start + period + echoed < self->end &&
               is_echoed(self, start, start + echoed, period)) {
            echoed++;
        }
        if (echoed < period || echoed <= saving_of(&best)) {
            continue;
        }
        size_t phase = choose_phase(self, start, period, period + echoed);
        lw_repeat repeat = {self->order, start + phase, period,
                            .count = (period + echoed - phase) / period};
        verify(self, &repeat);
        if (saving_of(&repeat) > saving_of(&best)) {
            find_ports(self, &repeat);
            best = repeat.entry != NULL || repeat.count >= LEAST_SIDE_BY_SIDE ? repeat : best;
        }
    }
    return best;
}

typedef struct place {
    uint64_t signature;
    size_t position;
} place;

static int compare_places(const void *first, const void *second) {
    const place *a = first;
    const place *b = second;
    if (a->signature != b->signature) {
        return a->signature < b->signature ? -1 : 1;
    }
    return (a->position > b->position) - (a->position < b->position);
}

static void link_alike(const finder *self, place *places) {
    size_t count = self->end - self->start;
    for (size_t i = 0; i < count; i++) {
        size_t position = self->start + i;
        places[i] = (place){lw_plan_of(self->plan, self->order[position])->signature, position};
    }
    qsort(places, count, sizeof *places, compare_places);
    for (size_t i = 0; i < count; i++) {
        bool has_next = i + 1 < count && places[i + 1].signature == places[i].signature;
        self->next_alike[places[i].position - self->start] =
            has_next ? places[i + 1].position : NOWHERE;
    }
}

static lw_status collect(const finder *self, lw_list *repeats, lw_error *error) {
    for (size_t position = self->start; position < self->end && self->plan->patience > 0;) {
        lw_repeat repeat = best_at(self, position);
        if (saving_of(&repeat) < LEAST_SAVING) {
            position++;
            continue;
        }
        LW_TRY(lw_list_push(repeats, &repeat, sizeof repeat, error));
        position = repeat.start + repeat.count * repeat.period;
    }
    return LW_OK;
}

lw_status lw_find_repeats(lw_plan *plan, const lw_layer *const *order, size_t start, size_t end,
                          lw_list *repeats, lw_error *error) {
    size_t count = end - start;
    if (!plan->folds || count <= LEAST_SAVING) {
        return LW_OK;
    }
    finder self = {plan,
                   order,
                   start,
                   end,
                   calloc(count, sizeof *self.next_alike),
                   calloc(count, sizeof *self.passing),
                   calloc(count, sizeof *self.uses)};
    place *places = calloc(count, sizeof *places);
    lw_status status = LW_OK;
    if (self.next_alike == NULL || self.passing == NULL || self.uses == NULL || places == NULL) {
        status = LW_NO_MEMORY(error);
    } else {
        link_alike(&self, places);
        status = collect(&self, repeats, error);
    }
    free(places);
    free(self.next_alike);
    free(self.passing);
    free(self.uses);
    return status;
}

/* The layers in a layer's sub-graphs have the ids that follow its own. */
const lw_layer *lw_repeat_shift(const lw_plan *plan, const lw_repeat *repeat, const lw_layer *layer,
                                size_t block) {
    const lw_layer *top = lw_layer_within(lw_layer_graph(repeat->order[0]), layer);
    const lw_layer *other = repeat->order[lw_plan_of(plan, top)->position + block * repeat->period];
    return lw_network_layer(plan->network,
                            lw_layer_id(other) + lw_layer_id(layer) - lw_layer_id(top));
}

size_t lw_member_count(const lw_repeat *repeat) {
    return repeat != NULL ? repeat->count * lw_member_count(repeat->outer) : 1;
}

const lw_layer *lw_member(const lw_plan *plan, const lw_repeat *repeat, const lw_layer *layer,
                          size_t index) {
    for (; repeat != NULL; repeat = repeat->outer) {
        layer = lw_repeat_shift(plan, repeat, layer, index % repeat->count);
        index /= repeat->count;
    }
    return layer;
}
