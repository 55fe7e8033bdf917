/* Tracing inside If, Loop and Scan. The runtime exposes nothing in a body, so the body, as
 * optimised, runs again as a model of its own on the values that its node was given. What it gives
 * is checked against what the node gave. */
#include "backends/onnxruntime/tracer.h"

#include <stdlib.h>

/* One execution of a control node. */
typedef struct control {
    ort_tracer *tracer;
    const ort_node *node;
    ort_plan *body;
    ort_value **inputs; /* Of the body's next run. */
    bool same;
} control;

static lw_status misfit(const control *self) {
    return LW_FAIL(self->tracer->error, LW_ERROR_BACKEND,
                   "its operands do not fit it, or are not tensors of numbers");
}

static ort_value *value_of(const ort_tensor *tensor) {
    return tensor != NULL ? tensor->value : NULL;
}

static const lw_array *array_of(const ort_tensor *tensor) {
    static const lw_array none = {0};
    return value_of(tensor) != NULL ? &tensor->value->array : &none;
}

static const ort_tensor *body_output(const control *self, size_t index) {
    return ort_tensor_at(&self->body->executed->outputs, index);
}

static bool read_number(const ort_tensor *tensor, int64_t *number) {
    const lw_array *array = array_of(tensor);
    if (!lw_dtype_is_integer(array->dtype) || lw_array_count(array) != 1) {
        return false;
    }
    *number = lw_array_get_int(array, 0);
    return true;
}

static lw_status run_body(control *self) {
    ort_tracer *tracer = self->tracer;
    const ort_graph *executed = self->body->executed;
    ort_forget_values(tracer, executed);
    for (size_t i = 0; i < executed->all_tensors.count; i++) {
        ort_tensor *tensor = ort_tensor_at(&executed->all_tensors, i);
        ort_value_hold(&tracer->runtime, &tensor->value, value_of(tensor->outer));
    }
    for (size_t i = 0; i < executed->inputs.count; i++) {
        ort_delivery delivery = {ort_tensor_at(&self->body->source->inputs, i)->key,
                                 .held = ort_tensor_at(&executed->inputs, i)};
        if (self->inputs[i] == NULL) {
            return misfit(self);
        }
        ort_value_hold(&tracer->runtime, &delivery.held->value, self->inputs[i]);
        LW_TRY(delivery.tensor != NULL ? ort_deliver(tracer, &delivery) : LW_OK);
    }
    return ort_execute(tracer, self->body);
}

/* Runs the body, and hands `count` of its outputs on to its inputs from `first` on. */
static lw_status iterate(control *self, int64_t iteration, size_t first, size_t count) {
    ort_tracer *tracer = self->tracer;
    tracer->iteration[tracer->loop_depth++] = iteration;
    lw_status status = run_body(self);
    tracer->loop_depth--;
    for (size_t i = 0; status == LW_OK && i < count; i++) {
        ort_value_hold(&tracer->runtime, &self->inputs[first + i], body_output(self, i)->value);
    }
    return status;
}

static void check(control *self, size_t result, const ort_value *value) {
    const ort_tensor *given = self->node->outputs[result];
    self->same &= given == NULL || (value != NULL && lw_same_bits(array_of(given), &value->array));
}

/* The elements at one index along an axis. Leaves `part` as it is if there is no such index. */
static lw_status slice(const control *self, const lw_array *whole, int64_t axis, int64_t index,
                       ort_value **part) {
    int rank = whole->shape.rank;
    axis += axis < 0 ? rank : 0;
    if (axis < 0 || axis >= rank || index < -whole->shape.dims[axis] ||
        index >= whole->shape.dims[axis]) {
        return LW_OK;
    }
    size_t length = (size_t)whole->shape.dims[axis];
    size_t place = index < 0 ? length - (size_t)-index : (size_t)index;
    size_t run = 1;
    lw_array like = {.dtype = whole->dtype};
    for (int i = 0; i < rank; i++) {
        run *= i > axis ? (size_t)whole->shape.dims[i] : 1;
        if (i != axis) {
            like.shape.dims[like.shape.rank++] = whole->shape.dims[i];
        }
    }
    LW_TRY(ort_value_make(&self->tracer->runtime, part, &like));
    for (size_t start = 0; start < lw_array_count(&like); start += run) {
        lw_array_copy(&(*part)->array, start, whole, start * length + place * run, run);
    }
    return LW_OK;
}

static lw_status check_stacked(control *self, size_t result, int64_t axis, int64_t index,
                               const ort_tensor *given) {
    const lw_array *stacked = array_of(self->node->outputs[result]);
    ort_value *part = NULL;
    lw_status status = slice(self, stacked, axis, index, &part);
    self->same &= stacked->dtype == LW_DTYPE_UNKNOWN ||
                  (part != NULL && lw_same_bits(&part->array, array_of(given)));
    ort_value_hold(&self->tracer->runtime, &part, NULL);
    return status;
}

static lw_status trace_branch(control *self) {
    if (self->body->executed->outputs.count != self->node->output_count) {
        return misfit(self);
    }
    LW_TRY(run_body(self));
    for (size_t i = 0; i < self->node->output_count; i++) {
        check(self, i, body_output(self, i)->value);
    }
    return LW_OK;
}

/* The runtime gives a loop's count and condition one axis if the body declares any. */
static lw_status give_number(control *self, size_t index, lw_dtype dtype, int64_t number) {
    const ort_tensor *input = ort_tensor_at(&self->body->executed->inputs, index);
    lw_array like = {dtype, {ort_declared_rank(input) > 0 ? 1 : 0, {1}}, NULL};
    LW_TRY(ort_value_make(&self->tracer->runtime, &self->inputs[index], &like));
    lw_array_set_int(&self->inputs[index]->array, 0, number);
    return LW_OK;
}

static lw_status trace_loop(control *self) {
    const ort_node *node = self->node;
    const ort_graph *body = self->body->executed;
    size_t states = body->inputs.count - 2;
    int64_t trips = INT64_MAX;
    int64_t going = 1;
    if (body->inputs.count < 2 || node->output_count < states ||
        body->outputs.count != node->output_count + 1 ||
        (ort_input(node, 0) != NULL && !read_number(node->inputs[0], &trips)) ||
        (ort_input(node, 1) != NULL && !read_number(node->inputs[1], &going))) {
        return misfit(self);
    }
    LW_TRY(give_number(self, 1, LW_BOOL, going));
    for (size_t i = 2; i < body->inputs.count; i++) {
        ort_value_hold(&self->tracer->runtime, &self->inputs[i], value_of(ort_input(node, i)));
    }
    for (int64_t trip = 0; trip < trips && going; trip++) {
        LW_TRY(give_number(self, 0, LW_INT64, trip));
        LW_TRY(iterate(self, trip, 1, states + 1));
        LW_TRY(read_number(body_output(self, 0), &going) ? LW_OK : misfit(self));
        for (size_t i = states; i < node->output_count; i++) {
            LW_TRY(check_stacked(self, i, 0, trip, body_output(self, i + 1)));
        }
    }
    for (size_t i = 0; i < states; i++) {
        check(self, i, self->inputs[i + 2]);
    }
    return LW_OK;
}

/* A negative index counts from the end. */
static int64_t scan_index(const control *self, const char *directions, size_t which, int64_t trip) {
    return ort_listed_int(self->node, directions, which) != 0 ? -trip - 1 : trip;
}

static lw_status scan_once(control *self, size_t states, int64_t trip) {
    const ort_node *node = self->node;
    for (size_t i = states; i < node->input_count; i++) {
        ort_value_hold(&self->tracer->runtime, &self->inputs[i], NULL);
        LW_TRY(slice(
            self, array_of(node->inputs[i]), ort_listed_int(node, "scan_input_axes", i - states),
            scan_index(self, "scan_input_directions", i - states, trip), &self->inputs[i]));
    }
    LW_TRY(iterate(self, trip, 0, states));
    for (size_t i = states; i < node->output_count; i++) {
        LW_TRY(check_stacked(self, i, ort_listed_int(node, "scan_output_axes", i - states),
                             scan_index(self, "scan_output_directions", i - states, trip),
                             body_output(self, i)));
    }
    return LW_OK;
}

static lw_status trace_scan(control *self) {
    const ort_node *node = self->node;
    const ort_graph *body = self->body->executed;
    size_t states = node->input_count -
                    lw_pb_first(ort_attribute(node, "num_scan_inputs"), ATTRIBUTE_INT).value;
    const lw_shape *first = &array_of(ort_input(node, states))->shape;
    int64_t axis = ort_listed_int(node, "scan_input_axes", 0);
    axis += axis < 0 ? first->rank : 0;
    if (body->inputs.count != node->input_count || body->outputs.count != node->output_count ||
        states > node->output_count || axis < 0 || axis >= first->rank) {
        return misfit(self);
    }
    for (size_t i = 0; i < states; i++) {
        ort_value_hold(&self->tracer->runtime, &self->inputs[i], value_of(node->inputs[i]));
    }
    for (int64_t trip = 0; trip < first->dims[axis]; trip++) {
        LW_TRY(scan_once(self, states, trip));
    }
    for (size_t i = 0; i < states; i++) {
        check(self, i, self->inputs[i]);
    }
    return LW_OK;
}

static lw_status trace(control *self) {
    ort_tracer *tracer = self->tracer;
    const ort_graph *executed = self->body->executed;
    self->inputs = calloc(executed->inputs.count + 1, sizeof *self->inputs);
    if (self->inputs == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    lw_status status = ort_is(self->node, "If")     ? trace_branch(self)
                       : ort_is(self->node, "Loop") ? trace_loop(self)
                                                    : trace_scan(self);
    for (size_t i = 0; i < executed->inputs.count; i++) {
        ort_value_hold(&tracer->runtime, &self->inputs[i], NULL);
    }
    free(self->inputs);
    ort_forget_values(tracer, executed);
    return status;
}

lw_status ort_trace_bodies(ort_tracer *tracer, const ort_step *step) {
    int64_t condition = 1;
    if (ort_is(step->node, "If") && !read_number(ort_input(step->node, 0), &condition)) {
        return LW_OK;
    }
    control self = {tracer, step->node, step->bodies[condition != 0 ? 0 : 1], .same = true};
    lw_status status = self.body->failed ? LW_OK : trace(&self);
    if (status == LW_ERROR_BACKEND) {
        self.body->failed = true;
        return ort_note_untraced(tracer, self.body->source->owner, tracer->error->message);
    }
    tracer->sample_changed |= !self.same;
    return status;
}
