/* A reduction from start to finish: the model, the backend, and the folder. */
#include "diff/locate.h"
#include "jobs/reduce/reduction.h"
#include "jobs/test_folder.h"

#include <string.h>

/* The small model is ONNX, which a backend for another format need not read. */
static bool can_repeat(const lw_reducer *self) {
    const lw_run_summary *run = &self->run->summary;
    const char *format = self->network->format;
    if (format != NULL && strcmp(format, "onnx") != 0) {
        return lw_run_is_reference(run) || strcmp(run->backend, "openvino") == 0;
    }
    return !lw_run_is_import(run);
}

/* As the run had it, but without its library: a trace may come from anyone, with code beside it. */
static lw_status repeat_backend(lw_reducer *self) {
    const lw_run_summary *run = &self->run->summary;
    if (!can_repeat(self)) {
        return LW_OK;
    }
    if (strchr(run->backend, ':') != NULL) {
        return LW_FAIL(self->error, LW_ERROR_FORMAT,
                       "the trace is damaged: \"%s\" names no backend", run->backend);
    }
    char *rest = lw_arena_string(&self->arena, run->options);
    const char *separator = ":";
    self->backend = rest != NULL ? run->backend : NULL;
    while (self->backend != NULL && rest != NULL && rest[0] != '\0') {
        const char *option = strsep(&rest, ",");
        if (strncmp(option, "lib=", strlen("lib=")) != 0) {
            self->backend =
                lw_arena_format(&self->arena, "%s%s%s", self->backend, separator, option);
            separator = ",";
        }
    }
    return self->backend != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

static lw_status fill(void *context, const char *folder, lw_error *error) {
    (void)error;
    lw_reducer *self = context;
    self->folder = folder;
    LW_TRY(lw_reducer_search(self));
    return lw_reducer_deliver(self);
}

static lw_status reduce(lw_reducer *self, const lw_recording *other, const char *folder,
                        lw_network **loaded) {
    /* Before the search, which can be long. */
    LW_TRY(lw_require_empty_folder(folder, self->error));
    if (self->network == NULL) {
        LW_TRY(lw_locate_model(self->run, self->options.models, loaded, self->error));
        self->network = *loaded;
    }
    self->chosen = lw_arena_alloc(&self->arena, self->network->layers.count, sizeof *self->chosen);
    self->values =
        lw_arena_alloc(&self->arena, 2 * self->network->tensors.count, sizeof *self->values);
    if (self->chosen == NULL || self->values == NULL) {
        return LW_NO_MEMORY(self->error);
    }
    LW_TRY(repeat_backend(self));
    LW_TRY(lw_replayer_new(self->network, self->run, other, &self->options, &self->replayer,
                           self->error));
    return lw_fill_folder(folder, fill, self, self->error);
}

lw_status lw_reduce(const lw_recording *run, const lw_recording *other, const lw_culprit *culprit,
                    const lw_diff_options *options, const char *folder, lw_reduction_result *result,
                    lw_error *error) {
    lw_error unread;
    lw_reducer self = {.run = run, .culprit = culprit, .error = error != NULL ? error : &unread};
    if (options != NULL) {
        self.options = *options;
        self.network = options->networks[culprit->side == LW_SIDE_A ? LW_SIDE_A : LW_SIDE_B];
    }
    lw_network *loaded = NULL;
    lw_status status = reduce(&self, other, folder, &loaded);
    *result = (lw_reduction_result){self.layers.count, status == LW_OK && self.backend != NULL};
    for (size_t i = 0; self.values != NULL && i < 2 * self.network->tensors.count; i++) {
        lw_array_free(&self.values[i]);
    }
    lw_replayer_free(self.replayer);
    lw_list_free(&self.layers);
    lw_list_free(&self.inputs);
    lw_list_free(&self.outputs);
    lw_arena_free(&self.arena);
    lw_network_free(loaded);
    return status;
}
