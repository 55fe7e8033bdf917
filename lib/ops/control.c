/* Kinds that run sub-graphs. Their rules run only while a network is built, so each kernel repeats
 * the checks that it relies on. */
#include "ops/support/rule.h"
#include "ops/support/view.h"

static lw_status check_graph(lw_call *call, size_t index, size_t inputs, size_t outputs) {
    if (index >= call->layer->subgraph_count) {
        return LW_REJECT(call, "sub-graph %zu is missing", index);
    }
    const lw_graph *graph = call->layer->subgraphs[index];
    if (lw_graph_input_count(graph) != inputs || lw_graph_output_count(graph) != outputs) {
        return LW_REJECT(call, "sub-graph %zu has %zu inputs and %zu outputs, not %zu and %zu",
                         index, lw_graph_input_count(graph), lw_graph_output_count(graph), inputs,
                         outputs);
    }
    return LW_OK;
}

static lw_status check_branch(lw_call *call) {
    LW_TRY(check_graph(call, 0, 0, call->output_count));
    LW_TRY(check_graph(call, 1, 0, call->output_count));
    return lw_require_count(call, "condition", call->inputs[0], 1);
}

/* Keeps of `result` only what also holds for `other`. */
static void keep_shared(lw_array *result, const lw_array *other) {
    result->dtype = result->dtype == LW_DTYPE_UNKNOWN ? other->dtype : result->dtype;
    lw_keep_shared_sizes(&result->shape, &other->shape);
}

static lw_status infer_branch(lw_call *call) {
    LW_TRY(check_branch(call));
    const lw_array *condition = call->inputs[0];
    bool known = condition->data != NULL && !call->symbolic;
    size_t taken = known && lw_array_get(condition, 0) == 0 ? 1 : 0;
    lw_array *others = NULL;
    LW_SCRATCH(call, others, call->output_count);
    LW_TRY(call->engine->evaluate_graph(call, taken, -1, NULL, call->outputs));
    LW_TRY(call->engine->evaluate_graph(call, 1 - taken, -1, NULL, others));
    for (size_t i = 0; !known && i < call->output_count; i++) {
        keep_shared(&call->outputs[i], &others[i]);
    }
    return LW_OK;
}

static lw_status run_branch(lw_call *call) {
    LW_TRY(check_branch(call));
    size_t taken = lw_array_get(call->inputs[0], 0) != 0 ? 0 : 1;
    return call->engine->evaluate_graph(call, taken, -1, NULL, call->outputs);
}

const lw_op lw_op_branch = {infer_branch, run_branch, LW_OP_SIZES_ITSELF | LW_OP_EXACT};

/* Both the rule and the kernel. */
static lw_status evaluate_call(lw_call *call) {
    LW_TRY(check_graph(call, 0, call->input_count, call->output_count));
    LW_TRY(lw_require_inputs(call, 0));
    lw_array *arguments = NULL;
    LW_SCRATCH(call, arguments, call->input_count);
    for (size_t i = 0; i < call->input_count; i++) {
        arguments[i] = *call->inputs[i];
    }
    return call->engine->evaluate_graph(call, 0, -1, arguments, call->outputs);
}

const lw_op lw_op_call = {evaluate_call, evaluate_call, LW_OP_SIZES_ITSELF | LW_OP_EXACT};

/* What loops and scans share: a state that each iteration replaces, and results that pile up. The
 * state lives in the call's first outputs, and the piles become the rest. */
typedef struct repetition {
    lw_call *call;
    size_t state_count;
    size_t pile_count;
    size_t leading_outputs; /* Those of the body that come before the state. */
    lw_array *body_inputs;
    lw_array *body_outputs;
    lw_list piled; /* lw_array, owned: those of the first iteration, then of the second... */
    size_t iterations;
} repetition;

static lw_status open_repetition(repetition *self, lw_call *call, size_t first_state,
                                 size_t state_count, size_t leading_outputs) {
    *self =
        (repetition){.call = call, .state_count = state_count, .leading_outputs = leading_outputs};
    if (call->output_count < state_count) {
        return LW_REJECT(call, "it has %zu outputs for a state of %zu", call->output_count,
                         state_count);
    }
    self->pile_count = call->output_count - state_count;
    size_t input_count = call->input_count > first_state ? call->input_count : first_state;
    LW_TRY(lw_require_inputs(call, first_state));
    LW_SCRATCH(call, self->body_inputs, input_count);
    LW_SCRATCH(call, self->body_outputs, leading_outputs + call->output_count);
    return check_graph(call, 0, input_count, leading_outputs + call->output_count);
}

static lw_status copy_state(repetition *self, size_t first_state) {
    lw_call *call = self->call;
    for (size_t i = 0; i < self->state_count; i++) {
        const lw_array *initial = call->inputs[first_state + i];
        LW_TRY(lw_array_convert(initial, initial->dtype, &call->outputs[i], call->error));
    }
    return LW_OK;
}

/* Runs the body once. The caller frees its leading outputs. */
static lw_status iterate(repetition *self, size_t first_state) {
    lw_call *call = self->call;
    for (size_t i = 0; i < self->state_count; i++) {
        self->body_inputs[first_state + i] = call->outputs[i];
    }
    LW_TRY(call->engine->evaluate_graph(call, 0, (int64_t)self->iterations++, self->body_inputs,
                                        self->body_outputs));
    lw_array *results = self->body_outputs + self->leading_outputs;
    lw_status status = LW_OK;
    for (size_t i = 0; i < call->output_count; i++) {
        if (i < self->state_count) {
            lw_array_free(&call->outputs[i]);
            call->outputs[i] = results[i];
        } else if (lw_list_push(&self->piled, &results[i], sizeof *results, call->error) != LW_OK) {
            lw_array_free(&results[i]);
            status = LW_ERROR_MEMORY;
        } else {
            call->engine->bytes_alive += (int64_t)lw_array_bytes(&results[i]);
        }
    }
    LW_TRY(status);
    return lw_require_room(call, 0);
}

/* `piece` with a new axis of `count`. */
static lw_status stacked(lw_call *call, const lw_array *piece, int64_t *axis, int64_t count,
                         lw_array *result) {
    *result = (lw_array){piece->dtype, {.rank = LW_RANK_UNKNOWN}, NULL};
    if (piece->shape.rank < 0) {
        return LW_OK;
    }
    LW_TRY(lw_set_rank(call, &result->shape, (size_t)piece->shape.rank + 1));
    LW_TRY(lw_resolve_axis(call, "output_axes", axis, result->shape.rank));
    for (int i = 0; i < result->shape.rank; i++) {
        result->shape.dims[i] = i == *axis ? count : piece->shape.dims[i < *axis ? i : i - 1];
    }
    return LW_OK;
}

/* With no iteration to go by, a piece is what the rules said, with 0 for any open size. */
static lw_array expected_piece(const repetition *self, size_t pile) {
    size_t index = self->leading_outputs + self->state_count + pile;
    const lw_tensor *tensor = lw_graph_output(self->call->layer->subgraphs[0], index);
    lw_array piece = {lw_tensor_dtype(tensor), lw_shape_or_open(lw_tensor_shape(tensor), 0), NULL};
    for (int axis = 0; axis < piece.shape.rank; axis++) {
        piece.shape.dims[axis] = piece.shape.dims[axis] < 0 ? 0 : piece.shape.dims[axis];
    }
    return piece;
}

static lw_status stack_pile(repetition *self, size_t pile, int64_t axis, bool reversed) {
    lw_call *call = self->call;
    const lw_array *pieces = self->piled.items;
    lw_array first = self->iterations > 0 ? pieces[pile] : expected_piece(self, pile);
    lw_array *output = &call->outputs[self->state_count + pile];
    LW_TRY(stacked(call, &first, &axis, (int64_t)self->iterations, output));
    LW_TRY(lw_call_allocate(call, self->state_count + pile));
    lw_around around = lw_around_axes(&output->shape, axis, axis + 1);
    for (size_t i = 0; i < self->iterations; i++) {
        const lw_array *piece = &pieces[i * self->pile_count + pile];
        LW_TRY(lw_require_shape(call, "a later iteration's result", piece, first.shape));
        size_t place = reversed ? self->iterations - 1 - i : i;
        for (size_t outer = 0; around.inner > 0 && outer < around.outer; outer++) {
            lw_array_copy(output, (outer * around.size + place) * around.inner, piece,
                          outer * around.inner, around.inner);
        }
    }
    return LW_OK;
}

static lw_status close_repetition(repetition *self, lw_status status) {
    for (size_t i = 0; i < self->piled.count; i++) {
        lw_array *piece = (lw_array *)self->piled.items + i;
        self->call->engine->bytes_alive -= (int64_t)lw_array_bytes(piece);
        lw_array_free(piece);
    }
    lw_list_free(&self->piled);
    return status;
}

enum {
    LOOP_STATE = 2, /* Where the state starts, among the inputs of a loop and of its body. */
    MOST_TRIALS = 4,
};

static lw_status open_loop(repetition *self, lw_call *call) {
    size_t state_count = call->input_count > LOOP_STATE ? call->input_count - LOOP_STATE : 0;
    LW_TRY(open_repetition(self, call, LOOP_STATE, state_count, 1));
    LW_TRY(lw_require_count(call, "trips", call->inputs[0], 1));
    LW_TRY(lw_require_count(call, "condition", call->inputs[1], 1));
    /* The two counters are scalars, or lists of one if the body says so. */
    for (size_t i = 0; i < LOOP_STATE; i++) {
        const lw_tensor *counter = lw_graph_input(call->layer->subgraphs[0], i);
        self->body_inputs[i].dtype = i == 0 ? LW_INT64 : LW_BOOL;
        self->body_inputs[i].shape =
            lw_tensor_shape(counter)->rank == 1 ? LW_SHAPE(1) : (lw_shape){0};
    }
    return LW_OK;
}

/* A loop's state may change its shape in each iteration. This forgets sizes until the body keeps
 * all that are left, so that they hold for every iteration. */
static lw_status settle_state(repetition *self) {
    lw_call *call = self->call;
    lw_array *state = self->body_inputs + LOOP_STATE;
    for (size_t i = 0; i < self->state_count; i++) {
        state[i] = *call->inputs[LOOP_STATE + i];
        state[i].data = NULL;
    }
    bool stable = false;
    for (int trial = 0; !stable && trial < MOST_TRIALS; trial++) {
        LW_TRY(call->engine->try_graph(call, 0, self->body_inputs, self->body_outputs));
        stable = true;
        for (size_t i = 0; i < self->state_count; i++) {
            lw_shape assumed = state[i].shape;
            keep_shared(&state[i], &self->body_outputs[1 + i]);
            stable = stable && lw_shape_equal(&assumed, &state[i].shape);
        }
    }
    for (size_t i = 0; !stable && i < self->state_count; i++) {
        state[i].shape.rank = LW_RANK_UNKNOWN;
    }
    return LW_OK;
}

static lw_status infer_loop(lw_call *call) {
    repetition self;
    LW_TRY(open_loop(&self, call));
    LW_TRY(settle_state(&self));
    LW_TRY(call->engine->evaluate_graph(call, 0, 0, self.body_inputs, self.body_outputs));
    for (size_t i = 0; i < call->output_count; i++) {
        const lw_array *result = &self.body_outputs[1 + i];
        if (i < self.state_count) {
            call->outputs[i] = *result;
            keep_shared(&call->outputs[i], call->inputs[LOOP_STATE + i]);
        } else {
            LW_TRY(stacked(call, result, &(int64_t){0}, LW_DIM_UNKNOWN, &call->outputs[i]));
        }
    }
    return LW_OK;
}

static lw_status repeat_loop(repetition *self) {
    lw_call *call = self->call;
    const lw_array *trips = call->inputs[0];
    int64_t most = trips != NULL ? lw_array_get_int(trips, 0) : INT64_MAX;
    bool heeds_condition = call->inputs[1] != NULL || trips == NULL;
    uint8_t goes_on = call->inputs[1] == NULL || lw_array_get(call->inputs[1], 0) != 0;
    LW_TRY(heeds_condition ? LW_OK : lw_require_iterations(call, most));
    int64_t number = 0;
    self->body_inputs[0].data = &number;
    self->body_inputs[1].data = &goes_on;
    LW_TRY(copy_state(self, LOOP_STATE));
    for (; number < most && (goes_on || !heeds_condition); number++) {
        lw_array *condition = &self->body_outputs[0];
        lw_status status = iterate(self, LOOP_STATE);
        if (status == LW_OK) {
            status = lw_require_count(call, "the body's condition", condition, 1);
        }
        goes_on = status == LW_OK && lw_array_get(condition, 0) != 0;
        lw_array_free(condition);
        LW_TRY(status);
    }
    for (size_t pile = 0; pile < self->pile_count; pile++) {
        LW_TRY(stack_pile(self, pile, 0, false));
    }
    return LW_OK;
}

static lw_status run_loop(lw_call *call) {
    repetition self;
    LW_TRY(open_loop(&self, call));
    return close_repetition(&self, repeat_loop(&self));
}

const lw_op lw_op_loop = {infer_loop, run_loop, LW_OP_SIZES_ITSELF | LW_OP_EXACT};

/* Describes one slice of each sequence to the body, and finds the number of slices. */
static lw_status slice_sequences(repetition *self, int64_t *length) {
    lw_call *call = self->call;
    lw_ints *stated = &call->descriptor.as.scan.input_axes;
    int64_t *axes = NULL;
    LW_SCRATCH(call, axes, stated->count);
    *length = LW_DIM_UNKNOWN;
    for (size_t i = 0; i < stated->count; i++) {
        const lw_array *sequence = call->inputs[self->state_count + i];
        lw_array *slice = &self->body_inputs[self->state_count + i];
        *slice = (lw_array){sequence->dtype, sequence->shape, NULL};
        axes[i] = stated->values[i];
        if (sequence->shape.rank < 0) {
            continue;
        }
        LW_TRY(lw_resolve_axis(call, "input_axes", &axes[i], sequence->shape.rank));
        LW_TRY(lw_merge_dim(call, "the sequences' lengths", length, sequence->shape.dims[axes[i]]));
        slice->shape.rank--;
        for (int64_t axis = axes[i]; axis < slice->shape.rank; axis++) {
            slice->shape.dims[axis] = sequence->shape.dims[axis + 1];
        }
    }
    stated->values = axes;
    return LW_OK;
}

static lw_status open_scan(repetition *self, lw_call *call, int64_t *length) {
    lw_scan_descriptor *scan = &call->descriptor.as.scan;
    size_t count = (size_t)scan->sequences;
    if (scan->sequences < 1 || count > call->input_count) {
        return LW_REJECT(call, "sequences is %" PRId64 ", with %zu inputs", scan->sequences,
                         call->input_count);
    }
    LW_TRY(open_repetition(self, call, 0, call->input_count - count, 0));
    LW_TRY(lw_default_list(call, "input_axes", &scan->input_axes, count, 0));
    LW_TRY(lw_default_list(call, "input_reversed", &scan->input_reversed, count, 0));
    LW_TRY(lw_default_list(call, "output_axes", &scan->output_axes, self->pile_count, 0));
    LW_TRY(lw_default_list(call, "output_reversed", &scan->output_reversed, self->pile_count, 0));
    return slice_sequences(self, length);
}

static lw_status infer_scan(lw_call *call) {
    lw_ints *stated = &call->descriptor.as.scan.output_axes;
    repetition self;
    int64_t length = 0;
    LW_TRY(open_scan(&self, call, &length));
    for (size_t i = 0; i < self.state_count; i++) {
        call->outputs[i] = (lw_array){call->inputs[i]->dtype, call->inputs[i]->shape, NULL};
        self.body_inputs[i] = call->outputs[i];
    }
    LW_TRY(call->engine->evaluate_graph(call, 0, 0, self.body_inputs, self.body_outputs));
    int64_t *axes = NULL;
    LW_SCRATCH(call, axes, self.pile_count);
    for (size_t pile = 0; pile < self.pile_count; pile++) {
        size_t i = self.state_count + pile;
        axes[pile] = stated->values[pile];
        LW_TRY(stacked(call, &self.body_outputs[i], &axes[pile], length, &call->outputs[i]));
    }
    stated->values = axes;
    return LW_OK;
}

static void load_slice(const repetition *self, size_t sequence, size_t step) {
    const lw_scan_descriptor *scan = &self->call->descriptor.as.scan;
    const lw_array *source = self->call->inputs[self->state_count + sequence];
    int64_t axis = scan->input_axes.values[sequence];
    lw_around around = lw_around_axes(&source->shape, axis, axis + 1);
    size_t place = scan->input_reversed.values[sequence] != 0 ? around.size - 1 - step : step;
    for (size_t outer = 0; around.inner > 0 && outer < around.outer; outer++) {
        lw_array_copy(&self->body_inputs[self->state_count + sequence], outer * around.inner,
                      source, (outer * around.size + place) * around.inner, around.inner);
    }
}

static lw_status repeat_scan(repetition *self, size_t length) {
    lw_call *call = self->call;
    const lw_scan_descriptor *scan = &call->descriptor.as.scan;
    LW_TRY(copy_state(self, 0));
    for (size_t i = self->state_count; i < call->input_count; i++) {
        LW_TRY(lw_scratch_array(call, &self->body_inputs[i]));
    }
    for (size_t step = 0; step < length; step++) {
        for (size_t sequence = 0; sequence < (size_t)scan->sequences; sequence++) {
            load_slice(self, sequence, step);
        }
        LW_TRY(iterate(self, 0));
        for (size_t i = 0; i < self->state_count; i++) {
            LW_TRY(
                lw_require_shape(call, "the new state", &call->outputs[i], call->inputs[i]->shape));
        }
    }
    for (size_t pile = 0; pile < self->pile_count; pile++) {
        LW_TRY(stack_pile(self, pile, scan->output_axes.values[pile],
                          scan->output_reversed.values[pile] != 0));
    }
    return LW_OK;
}

static lw_status run_scan(lw_call *call) {
    repetition self;
    int64_t length = 0;
    LW_TRY(open_scan(&self, call, &length));
    LW_TRY(lw_require_iterations(call, length));
    return close_repetition(&self, repeat_scan(&self, (size_t)length));
}

const lw_op lw_op_scan = {infer_scan, run_scan, LW_OP_SIZES_ITSELF | LW_OP_EXACT};
