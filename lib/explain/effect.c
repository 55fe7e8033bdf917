/* What each finding does to the outputs. The reference runs the model with the errors of that one
 * finding added to its tensors, and is right everywhere else. */
#include "explain/explainer.h"

#include "base/arrays.h"
#include "ops/support/view.h"

#include <string.h>

/* Takes over the right result, which nothing needs any more. */
lw_status lw_keep_error(lw_explainer *self, const lw_fault *fault, lw_error *error) {
    lw_array *right = &fault->replayer->expected;
    const lw_array *wrong = &fault->replayer->kept;
    size_t count = 2 * lw_array_count(right);
    if (fault->replay->measure.shapes_differ || self->error_elements + count > LW_MOST_KEPT_ERROR) {
        return LW_OK;
    }
    lw_own_error own = {.place = fault->place,
                        .side = fault->side,
                        .tensor = fault->replayer->region.target,
                        .sample = fault->value->sample,
                        .right = *right};
    LW_TRY(lw_list_push(&self->errors, &own, sizeof own, error));
    right->data = NULL;
    self->error_elements += count;
    lw_own_error *kept = (lw_own_error *)self->errors.items + self->errors.count - 1;
    return lw_array_convert(wrong, wrong->dtype, &kept->wrong, error);
}

/* The reference on one sample of one side's model. */
typedef struct experiment {
    const lw_party *party;
    size_t sample;
    lw_interpreter interpreter;
    lw_array *inputs;
    lw_array *right_outputs;
    const lw_own_error **errors; /* By tensor id. */
    lw_error failure;
} experiment;

static void add_error(lw_array *array, const lw_own_error *own) {
    const lw_dtype_info *type = lw_dtype_describe(array->dtype);
    for (size_t start = 0, count = lw_array_count(array); start < count; start += LW_BLOCK) {
        double values[LW_BLOCK];
        double right[LW_BLOCK];
        double wrong[LW_BLOCK];
        size_t length = lw_smaller(count - start, LW_BLOCK);
        lw_array_read(array, start, length, values);
        lw_array_read(&own->right, start, length, right);
        lw_array_read(&own->wrong, start, length, wrong);
        for (size_t i = 0; i < length; i++) {
            values[i] = isfinite(right[i]) ? (values[i] - right[i]) + wrong[i] : values[i];
            values[i] =
                type->is_integer ? fmin(fmax(values[i], type->lowest), type->highest) : values[i];
        }
        lw_array_write(array, start, length, values);
    }
}

static void add_errors(void *context, const lw_call *call) {
    const experiment *self = context;
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_tensor *tensor = call->layer->outputs[i];
        const lw_own_error *error = tensor != NULL ? self->errors[tensor->id] : NULL;
        if (error != NULL && lw_shape_equal(&error->right.shape, &call->outputs[i].shape)) {
            add_error(&call->outputs[i], error);
        }
    }
}

static lw_status begin(experiment *self, lw_arena *arena) {
    const lw_network *network = self->party->network;
    const lw_graph *graph = network->main;
    self->inputs = lw_arena_alloc(arena, graph->inputs.count, sizeof *self->inputs);
    self->right_outputs =
        lw_arena_alloc(arena, graph->output_names.count, sizeof *self->right_outputs);
    self->errors = lw_arena_alloc(arena, network->tensors.count, sizeof *self->errors);
    LW_TRY(lw_interpreter_open(&self->interpreter, network, &self->failure));
    if (self->inputs == NULL || self->right_outputs == NULL || self->errors == NULL) {
        return LW_NO_MEMORY(&self->failure);
    }
    self->interpreter.interference = (lw_interference){.after = add_errors, .context = self};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        lw_recorded_value place = {.sample = self->sample, .iteration = ""};
        lw_region_input input =
            lw_region_lookup(&self->party->replayer->region, lw_graph_input(graph, i), &place);
        LW_TRY(input.value != NULL ? lw_region_read(&input, &self->inputs[i], &self->failure)
                                   : LW_ERROR_INVALID);
    }
    LW_TRY(lw_interpreter_run_main(&self->interpreter, self->inputs));
    for (size_t i = 0; i < graph->output_names.count; i++) {
        const lw_array *output = lw_interpreter_get(&self->interpreter, graph->outputs[i]);
        LW_TRY(lw_array_convert(output, output->dtype, &self->right_outputs[i], &self->failure));
    }
    return LW_OK;
}

static void end(experiment *self) {
    if (self->party == NULL) {
        return;
    }
    const lw_graph *graph = self->party->network->main;
    for (size_t i = 0; self->inputs != NULL && i < graph->inputs.count; i++) {
        lw_array_free(&self->inputs[i]);
    }
    for (size_t i = 0; self->right_outputs != NULL && i < graph->output_names.count; i++) {
        lw_array_free(&self->right_outputs[i]);
    }
    lw_interpreter_close(&self->interpreter);
}

static void choose_errors(experiment *self, const lw_list *errors, size_t place) {
    for (size_t i = 0; i < errors->count; i++) {
        const lw_own_error *own = (const lw_own_error *)errors->items + i;
        if (own->place == place && own->sample == self->sample &&
            lw_network_find_tensor(self->party->network, own->tensor->key) == own->tensor) {
            self->errors[own->tensor->id] = own;
        }
    }
}

/* A run that the errors make fail has no outputs left. */
static double measure_effect(experiment *self, const lw_list *errors, size_t place) {
    const lw_network *network = self->party->network;
    memset(self->errors, 0, network->tensors.count * sizeof *self->errors);
    choose_errors(self, errors, place);
    if (lw_interpreter_run_main(&self->interpreter, self->inputs) != LW_OK) {
        return INFINITY;
    }
    double worst = 0;
    for (size_t i = 0; i < network->main->output_names.count; i++) {
        const lw_array *output = lw_interpreter_get(&self->interpreter, network->main->outputs[i]);
        lw_measure measure =
            lw_measure_arrays(&self->right_outputs[i], output, (lw_limit){.absolute = INFINITY});
        worst = fmax(worst, lw_relative_error(&measure));
    }
    return worst;
}

/* The unmeasured case with the largest error of its own; NULL if there is none. Those that show
 * only on an added sample come last anyway. */
static const lw_own_error *find_next(const lw_list *errors, const lw_case *cases, bool is_added) {
    const lw_own_error *next = NULL;
    for (size_t i = 0; i < errors->count; i++) {
        const lw_own_error *own = (const lw_own_error *)errors->items + i;
        const lw_case *found = &cases[own->place];
        bool is_open = isnan(found->culprit.effect) && found->is_added == is_added &&
                       own->sample == found->culprit.sample;
        if (is_open && (next == NULL || lw_pair_error(&found->culprit.measure) >
                                            lw_pair_error(&cases[next->place].culprit.measure))) {
            next = own;
        }
    }
    return next;
}

/* Those that were not measured follow, but for any that wrecks its tensor. */
static double weight_of(const lw_case *found, bool are_all_added) {
    if (found->is_added && !are_all_added) {
        return -2;
    }
    if (!isnan(found->culprit.effect)) {
        return found->culprit.effect;
    }
    return isinf(lw_relative_error(&found->culprit.measure)) ? INFINITY : -1;
}

lw_status lw_measure_effects(const lw_explainer *self, lw_inquiry *inquiry) {
    lw_case *cases = inquiry->storage->cases.items;
    size_t rivals[2] = {0}; /* By whether they show only on an added sample. */
    for (size_t i = 0; i < inquiry->storage->cases.count; i++) {
        rivals[cases[i].is_added] += !cases[i].culprit.is_estimate && cases[i].growth == 0;
    }
    bool is_added = rivals[false] == 0;
    experiment trial = {0};
    lw_status status = LW_OK;
    for (size_t done = 0; status == LW_OK && rivals[is_added] > 1 && done < LW_MOST_RANKED;
         done++) {
        const lw_own_error *next = find_next(&self->errors, cases, is_added);
        if (next == NULL) {
            break;
        }
        const lw_party *party = &inquiry->parties[inquiry->models_differ ? next->side : LW_SIDE_A];
        party = party->replayer != NULL ? party : &inquiry->parties[next->side];
        if (trial.party != party || trial.sample != next->sample) {
            end(&trial);
            trial = (experiment){.party = party, .sample = next->sample};
            status = begin(&trial, &inquiry->arena);
        }
        cases[next->place].culprit.effect =
            status == LW_OK ? measure_effect(&trial, &self->errors, next->place) : NAN;
    }
    end(&trial);
    for (size_t i = 0; i < inquiry->storage->cases.count; i++) {
        cases[i].weight = weight_of(&cases[i], is_added);
    }
    /* A model that the reference cannot run keeps its culprits in its own order. */
    return status == LW_ERROR_MEMORY ? LW_NO_MEMORY(inquiry->error) : LW_OK;
}
