/* Results that were computed rightly, and then put in other places, or not all written. */
#include "explain/search.h"

#include "replay/measure.h"

#include <inttypes.h>

void lw_try_moves(lw_search *search, const lw_moves *moves) {
    if (moves->failed) {
        search->status = LW_NO_MEMORY(search->error);
    }
    /* There are so many moves that one would fit a few wrong elements by chance, unless those are
     * sums of real numbers. */
    const lw_measure *measure = &search->fault->measure;
    bool are_sums = search->rig.replayer->region.multiplies &&
                    lw_is_precision(measure->actual_dtype) && !lw_measure_has_nonfinite(measure);
    bool has_proof =
        lw_may_fit(search, 1) || measure->shapes_differ || (are_sums && measure->outside > 1);
    for (size_t i = 0; has_proof && i < moves->count; i++) {
        lw_try(search, &moves->items[i]);
    }
}

/* A transposed result may have kept its new shape. */
static void try_on_result(lw_search *search, lw_moves *moves) {
    for (lw_hypothesis *move = moves->items; move < moves->items + moves->count; move++) {
        move->words.subject = "result";
        bool keeps_shape =
            search->fault->measure.shapes_differ && move->words.mistake == LW_MISTAKE_TRANSPOSED;
        move->result_shape = keeps_shape ? &move->shape : NULL;
    }
    lw_try_moves(search, moves);
}

void lw_propose_moved_result(lw_search *search) {
    const lw_shape *shape = &search->expected->shape;
    lw_moves moves = {.arena = &search->arena};
    lw_add_reversals(&moves, shape,
                     lw_find_channels(search->rig.replayer->region.target->producer, shape));
    lw_add_layouts(&moves, shape);
    lw_add_blocked_layouts(&moves, shape);
    try_on_result(search, &moves);
}

void lw_propose_shifted_result(lw_search *search) {
    const lw_shape *shape = &search->expected->shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        lw_moves moves = {.arena = &search->arena};
        lw_add_shifts(&moves, shape, axis);
        try_on_result(search, &moves);
    }
    if (shape->rank > 1 && search->finding_count == 0) {
        lw_moves moves = {.arena = &search->arena};
        lw_add_flat_shifts(&moves, shape, 1);
        lw_add_flat_shifts(&moves, shape, shape->dims[shape->rank - 1]);
        try_on_result(search, &moves);
    }
}

/* The numbers are the filler, and the place along the axis at which it starts. */
static void fill_tail(const lw_hypothesis *self, const lw_array *right, lw_range part,
                      double *values) {
    size_t start = (size_t)self->numbers[1] * self->around.inner;
    size_t span = self->around.size * self->around.inner;
    lw_array_read(right, part.first, part.end - part.first, values);
    for (size_t index = part.first; index < part.end; index++) {
        values[index - part.first] =
            index % span >= start ? self->numbers[0] : values[index - part.first];
    }
}

/* `axis` is negative for the end of the memory. */
static void try_tail(lw_search *search, int axis, size_t start, double filler) {
    const lw_shape *shape = &search->expected->shape;
    lw_text slice = {0};
    lw_text_append(&slice, axis < 0 ? "flat[" : "[");
    for (int i = 0; i < axis; i++) {
        lw_text_append(&slice, ":, ");
    }
    lw_text_format(&slice, "%zu:]", start);
    if (start == 0) {
        lw_text_clear(&slice);
        lw_text_append(&slice, "the result");
    }
    lw_explanation words = {LW_MISTAKE_TAIL, .subject = "result",
                            .acts_as = lw_say_number(search, filler),
                            .with = lw_say_text(search, &slice)};
    lw_around around =
        axis < 0 ? lw_around_axes(shape, 0, shape->rank) : lw_around_axes(shape, axis, axis + 1);
    lw_try(search, &(lw_hypothesis){words, .edit = fill_tail, .numbers = {filler, (double)start},
                                    .around = around});
}

static bool is_filler(double value, double filler) {
    return value == filler || (isnan(value) && isnan(filler));
}

/* Memory that was never written holds zeros, or a pattern that a debug build put there. */
void lw_propose_tails(lw_search *search) {
    const lw_measure *measure = &search->fault->measure;
    const lw_shape *shape = &search->expected->shape;
    double filler = measure->actual;
    size_t start = measure->count;
    while (start > 0 && is_filler(lw_array_get(search->recorded, start - 1), filler)) {
        start--;
    }
    if (start == measure->count || (filler != 0 && !lw_may_fit(search, 1))) {
        return;
    }
    while (start > 0 && start + 1 < measure->count &&
           is_filler(lw_array_get(search->expected, start), filler)) {
        start++;
    }
    for (int axis = 0; start > 0 && axis < shape->rank; axis++) {
        if (measure->first[axis] > 0) {
            try_tail(search, axis, (size_t)measure->first[axis], filler);
        }
    }
    try_tail(search, -1, start, filler);
}

/* A runtime that reuses memory too early gives a later result in place of this one. */
void lw_propose_other_tensor(lw_search *search) {
    const lw_recorded_value *own = search->value;
    const lw_recording *run = search->rig.replayer->region.recording;
    if (own->statistics.min == own->statistics.max || !lw_may_fit(search, 1) ||
        search->rig.work >= search->budget) {
        return;
    }
    search->rig.work += (double)run->values.count;
    for (size_t i = 0; i < run->values.count && search->finding_count == 0; i++) {
        const lw_recorded_value *other = lw_recording_value(run, i);
        bool is_user = false;
        const lw_recorded_layer *producer = run->tensors[other->tensor_id].producer;
        for (size_t j = 0; producer != NULL && j < producer->input_count; j++) {
            is_user |= producer->inputs[j] == own->tensor_id;
        }
        bool may_be_copy = is_user && own->role != LW_VALUE_OUTPUT;
        if (other->sample == own->sample && other->tensor_id != own->tensor_id &&
            lw_values_identical(own, other) && !may_be_copy) {
            lw_explanation words = {LW_MISTAKE_OTHER_TENSOR, .subject = "result",
                                    .acts_as = other->tensor};
            lw_accept(search, &(lw_hypothesis){.words = words}, 0);
        }
    }
}
