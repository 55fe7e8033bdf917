/* Running the reference along a dump. Each layer takes the dump's values, so that a fault shows in
 * one tensor and not in all that follow it. */
#include "backends/reference/interpreter.h"
#include "base/arrays.h"
#include "jobs/import/saved.h"
#include "ops/rounding/behaviour.h"
#include "replay/limits.h"

#include <math.h>
#include <stdlib.h>

typedef struct follow {
    lw_saved_set *set;
    lw_follower follower;
    void *context;
    lw_interpreter interpreter;
    lw_error failure;  /* What a kernel last refused. */
    lw_saved **placed; /* By tensor id. */
    lw_array *taken;   /* By tensor id: the dump's value, which the interpreter borrows. */
} follow;

double lw_reading_distance(const lw_reading *reading, const lw_array *expected) {
    size_t count = lw_array_count(expected);
    double used = 0;
    double sum = 0;
    double energy = 0;
    double error = 0;
    for (size_t i = 0; i < LW_SAMPLED_ELEMENTS && i < count; i++) {
        /* A prime step does not keep landing in one column. */
        size_t index = count <= LW_SAMPLED_ELEMENTS ? i : i * 1000003 % count;
        double wanted = lw_array_get(expected, index);
        double got = lw_reading_get(reading, index);
        if (isfinite(wanted)) {
            used++;
            sum += wanted;
            energy += wanted * wanted;
            error += isfinite(got) ? (got - wanted) * (got - wanted) : INFINITY;
        }
    }
    if (error == 0) {
        return 0;
    }
    /* Values that are all nearly alike have no deviation to speak of. */
    double least = energy * pow(lw_least_deviation, 2);
    /* Nor have those that an approximated function may round to 0. */
    least = fmax(least, used * pow(lw_negligible_error / lw_rounded_distance, 2));
    return sqrt(error / fmax(energy - sum * sum / used, least));
}

static void release(follow *self, const lw_tensor *tensor) {
    lw_interpreter_release(&self->interpreter, tensor);
    lw_array_free(&self->taken[tensor->id]);
}

static lw_status take_from_dump(follow *self, const lw_tensor *tensor, const lw_saved *saved) {
    lw_reading reading;
    if (!lw_saved_fits(self->set, saved, tensor, &reading)) {
        return LW_OK;
    }
    release(self, tensor);
    lw_array *array = &self->taken[tensor->id];
    LW_TRY(lw_reading_restore(&reading, array, self->set->error));
    lw_dtype own = lw_is_precision(tensor->array.dtype) ? LW_FLOAT32 : tensor->array.dtype;
    LW_TRY(lw_dtype_is_numeric(own) ? lw_retype(array, own, self->set->error) : LW_OK);
    lw_status status = lw_interpreter_set(&self->interpreter, tensor, array);
    return status == LW_OK ? LW_OK : LW_NO_MEMORY(self->set->error);
}

static lw_status meet(follow *self, const lw_tensor *tensor) {
    const lw_array *expected = lw_interpreter_get(&self->interpreter, tensor);
    lw_saved *saved = self->placed[tensor->id];
    self->set->shapes[tensor->id] = expected != NULL ? expected->shape : tensor->array.shape;
    lw_status status = saved != NULL ? lw_saved_load(self->set, saved) : LW_OK;
    if (status == LW_OK && expected != NULL && lw_dtype_is_numeric(expected->dtype) &&
        self->follower != NULL) {
        status = self->follower(self->context, tensor, expected, saved);
    }
    if (saved != NULL) {
        status = status == LW_OK ? take_from_dump(self, tensor, saved) : status;
        lw_saved_unload(saved);
    }
    return status;
}

static lw_status follow_layer(follow *self, const lw_layer *layer) {
    bool is_ready = layer->problem == NULL;
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        is_ready = is_ready && (operand == NULL || operand->role == LW_TENSOR_CONSTANT ||
                                lw_interpreter_get(&self->interpreter, operand) != NULL);
    }
    if (is_ready && lw_interpreter_execute(&self->interpreter, layer) == LW_ERROR_MEMORY) {
        return LW_NO_MEMORY(self->set->error);
    }
    for (size_t i = 0; i < layer->output_count; i++) {
        LW_TRY(layer->outputs[i] != NULL ? meet(self, layer->outputs[i]) : LW_OK);
    }
    for (size_t i = 0; i < lw_layer_operand_count(layer); i++) {
        const lw_tensor *operand = lw_layer_operand(layer, i);
        if (operand != NULL && self->interpreter.last_use[operand->id] == layer->id) {
            release(self, operand);
        }
    }
    return LW_OK;
}

static lw_status follow_graph(follow *self) {
    const lw_network *network = self->set->network;
    if (self->placed == NULL || self->taken == NULL ||
        lw_interpreter_open(&self->interpreter, network, &self->failure) != LW_OK) {
        return LW_NO_MEMORY(self->set->error);
    }
    self->interpreter.engine.precision = LW_FLOAT32;
    for (size_t i = 0; i < self->set->arrays.count; i++) {
        lw_saved *saved = lw_saved_at(self->set, i);
        if (saved->tensor != NULL) {
            self->placed[saved->tensor->id] = saved;
        }
    }
    for (size_t i = 0; i < lw_graph_input_count(network->main); i++) {
        LW_TRY(meet(self, lw_graph_input(network->main, i)));
    }
    for (size_t i = 0; i < network->main->layers.count; i++) {
        LW_TRY(follow_layer(self, lw_graph_layer(network->main, i)));
    }
    return LW_OK;
}

lw_status lw_follow_dump(lw_saved_set *set, lw_follower follower, void *context) {
    size_t count = set->network->tensors.count;
    follow self = {set, follower, context, .placed = calloc(count + 1, sizeof(lw_saved *)),
                   .taken = calloc(count + 1, sizeof(lw_array))};
    lw_status status = follow_graph(&self);
    if (self.interpreter.network != NULL) {
        lw_interpreter_close(&self.interpreter);
    }
    for (size_t id = 0; self.taken != NULL && id < count; id++) {
        lw_array_free(&self.taken[id]);
    }
    free(self.taken);
    free(self.placed);
    return status == LW_STOP ? LW_OK : status;
}
