/* Exposing a tensor stops the runtime from fusing across it. So tensors inside the suspect layers
 * are exposed in ever smaller groups, and a group stays if the fault does. What cannot be exposed
 * in the end lies inside the fused layers that are wrong. */
#include "jobs/compare/bracket.h"

#include "diff/result.h"
#include "graph/network.h"

#include <layerwalk/wording.h>

#include <string.h>

enum {
    MOST_TRIALS = 64,
};

typedef struct search {
    lw_defendant *side;
    lw_diff_options options;
    size_t sample;
    bool *is_suspect; /* By layer id. */
    lw_list exposed;  /* const char * */
    lw_diff *best;    /* The audit that has `found`. */
    const lw_culprit *found;
    size_t trials;
    lw_error *error;
} search;

static const lw_layer *layer_of(const search *self, const lw_blamed_layer *blamed) {
    return lw_network_find_layer(self->side->network, blamed->name);
}

static void suspect_only(search *self, const lw_culprit *culprit) {
    memset(self->is_suspect, 0, self->side->network->layers.count * sizeof *self->is_suspect);
    for (size_t i = 0; i < culprit->layer_count; i++) {
        self->is_suspect[layer_of(self, &culprit->layers[i])->id] = true;
    }
}

static bool is_inside(const search *self, const lw_tensor *tensor) {
    bool is_used = false;
    for (size_t i = 0; i < tensor->user_count; i++) {
        is_used = is_used || self->is_suspect[tensor->users[i]->id];
    }
    return is_used && tensor->producer != NULL && self->is_suspect[tensor->producer->id];
}

static const lw_culprit *find_visible(const search *self, const lw_diff *audit) {
    for (const lw_culprit *culprit = audit->culprits;
         culprit < audit->culprits + audit->culprit_count; culprit++) {
        if (culprit->cause != LW_CAUSE_HIDDEN_BY_TRACING && culprit->cause != LW_CAUSE_DRIFT &&
            culprit->layer_count > 0 &&
            self->is_suspect[layer_of(self, &culprit->layers[culprit->layer_count - 1])->id]) {
            return culprit;
        }
    }
    return NULL;
}

/* A trial that fails proves nothing, and counts as hiding the fault. */
static bool keeps_fault(search *self) {
    lw_trace *trace = NULL;
    lw_recording *recording = NULL;
    lw_diff *audit = NULL;
    lw_names only = {self->exposed.items, self->exposed.count};
    self->trials++;
    bool ran = lw_trace_open(NULL, LW_TRACE_APPEND, &trace, NULL) == LW_OK &&
               lw_trial_run(self->side, self->side->backend, (lw_repetition){self->sample, 1}, only,
                            trace, &recording, NULL) == LW_OK &&
               lw_audit_run(recording, &self->options, &audit, NULL) == LW_OK;
    const lw_culprit *found = ran ? find_visible(self, audit) : NULL;
    lw_diff_free(found != NULL ? self->best : audit);
    if (found != NULL) {
        self->best = audit;
        self->found = found;
        suspect_only(self, found);
    }
    lw_recording_free(recording);
    lw_trace_close(trace);
    return found != NULL;
}

/* Tries the tensors whose ids are from `first` up to `end`. */
static lw_status expose(search *self, size_t first, size_t end) {
    size_t before = self->exposed.count;
    for (size_t id = first; id < end; id++) {
        const lw_tensor *tensor = lw_network_tensor(self->side->network, id);
        LW_TRY(is_inside(self, tensor)
                   ? lw_list_push(&self->exposed, &tensor->key, sizeof(char *), self->error)
                   : LW_OK);
        first = self->exposed.count == before ? id + 1 : first;
    }
    size_t added = self->exposed.count - before;
    if (added == 0 || (self->trials < MOST_TRIALS && keeps_fault(self))) {
        return LW_OK;
    }
    const char *last = ((const char **)self->exposed.items)[self->exposed.count - 1];
    end = lw_network_find_tensor(self->side->network, last)->id + 1;
    self->exposed.count = before;
    if (added > 1 && self->trials < MOST_TRIALS) {
        LW_TRY(expose(self, first, first + (end - first) / 2));
        LW_TRY(expose(self, first + (end - first) / 2, end));
    }
    return LW_OK;
}

/* Leaves exposed only what enters and leaves the suspects, if the fault stays with that. */
static lw_status shrink_to_bracket(search *self, lw_list *bracket) {
    const lw_network *network = self->side->network;
    for (size_t i = 0; i < self->exposed.count; i++) {
        const lw_tensor *tensor =
            lw_network_find_tensor(network, ((const char **)self->exposed.items)[i]);
        bool borders = self->is_suspect[tensor->producer->id];
        for (size_t j = 0; j < tensor->user_count; j++) {
            borders = borders || self->is_suspect[tensor->users[j]->id];
        }
        LW_TRY(borders ? lw_list_push(bracket, &tensor->key, sizeof(char *), self->error) : LW_OK);
    }
    lw_list all = self->exposed;
    self->exposed = *bracket;
    bool is_enough = bracket->count > 0 && (bracket->count == all.count || keeps_fault(self));
    *bracket = is_enough ? all : self->exposed;
    self->exposed = is_enough ? self->exposed : all;
    return LW_OK;
}

static void adopt(const search *self, lw_diff_storage *storage, lw_case *hidden) {
    const lw_culprit *found = self->found;
    lw_blamed_layer *layers = lw_arena_alloc(&storage->arena, found->layer_count, sizeof *layers);
    storage->out_of_memory |= layers == NULL;
    for (size_t i = 0; layers != NULL && i < found->layer_count; i++) {
        layers[i] = lw_diff_copy_layer(storage, found->layers[i]);
    }
    lw_culprit *culprit = &hidden->culprit;
    culprit->cause = found->cause;
    culprit->measure = found->measure;
    culprit->repeat_count = found->repeat_count;
    culprit->repeated_layer_count = found->repeated_layer_count;
    lw_diff_explain(storage, culprit, found->explanations, found->explanation_count);
    culprit->layers = layers;
    culprit->layer_count = layers != NULL ? found->layer_count : 0;
    culprit->tensors = (lw_names){0};
    for (size_t i = 0; i < found->tensors.count; i++) {
        lw_diff_add_name(storage, &culprit->tensors, found->tensors.values[i]);
    }
    lw_text text = {0};
    lw_text_append(&text, "A full trace hides it. It shows with");
    for (size_t i = 0; i < self->exposed.count; i++) {
        lw_text_append(&text, " --only ");
        lw_text_shell_word(&text, ((const char **)self->exposed.items)[i]);
    }
    storage->out_of_memory |= text.failed;
    culprit->detail = lw_diff_string(storage, lw_text_string(&text));
    lw_text_free(&text);
}

static lw_status bracket(search *self, lw_diff_storage *storage, lw_case *hidden) {
    const lw_network *network = self->side->network;
    self->is_suspect = lw_arena_alloc(&self->side->arena, network->layers.count, sizeof(bool));
    if (self->is_suspect == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    suspect_only(self, &hidden->culprit);
    lw_list spare = {0};
    lw_status status = expose(self, 0, network->tensors.count);
    if (status == LW_OK && self->found != NULL) {
        status = shrink_to_bracket(self, &spare);
        adopt(self, storage, hidden);
    }
    lw_list_free(&spare);
    lw_list_free(&self->exposed);
    lw_diff_free(self->best);
    return status;
}

lw_status lw_bracket_hidden_faults(lw_defendant sides[2], const lw_diff_options *options,
                                   lw_diff *diff, lw_error *error) {
    lw_diff_storage *storage = (lw_diff_storage *)diff;
    for (size_t i = 0; i < storage->cases.count; i++) {
        lw_case *next = (lw_case *)storage->cases.items + i;
        if (next->culprit.cause == LW_CAUSE_HIDDEN_BY_TRACING) {
            lw_defendant *side = &sides[next->culprit.side == LW_SIDE_B];
            search self = {.side = side, .sample = next->culprit.sample, .error = error};
            LW_TRY(lw_trial_options(options, side->network, &side->arena, &self.options, error));
            LW_TRY(bracket(&self, storage, next));
        }
    }
    return lw_diff_publish(storage, error);
}
