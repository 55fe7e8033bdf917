/* Writing the small model, and running it as a user would: from its file. */
#include "jobs/trial.h"
#include "diff/inquiry.h"
#include "jobs/reduce/reduction.h"
#include "jobs/test_folder.h"
#include "report/commands.h"

#include <layerwalk/compare.h>
#include <layerwalk/output.h>
#include <layerwalk/record.h>

#include <string.h>

typedef struct trial {
    lw_reducer *reducer;
    lw_network *network;
    lw_diff_options options;
    lw_feed feed;
    lw_trace *trace;
    lw_recording *runs[2];
    lw_diff *diff;
} trial;

static lw_status path_of(lw_reducer *self, const char *name, const char **path) {
    *path = name != NULL ? lw_arena_format(&self->arena, "%s/%s", self->folder, name) : NULL;
    return *path != NULL ? LW_OK : LW_NO_MEMORY(self->error);
}

static lw_status feed_inputs(void *context, size_t index, lw_array *inputs, lw_error *error) {
    (void)index;
    (void)error;
    const lw_list *ports = context;
    for (size_t i = 0; i < ports->count; i++) {
        inputs[i] = ((const lw_value *)ports->items)[i].array;
    }
    return LW_OK;
}

static lw_status begin_trial(trial *self) {
    lw_reducer *reducer = self->reducer;
    lw_export_part part = {
        reducer->layers.items, reducer->layers.count,  reducer->inputs.items,
        reducer->inputs.count, reducer->outputs.items, reducer->outputs.count,
    };
    const char *path = NULL;
    self->feed = (lw_feed){.sample_count = 1, .sample = feed_inputs, .self = &reducer->inputs};
    LW_TRY(path_of(reducer, "model.onnx", &path));
    LW_TRY(lw_export(reducer->network, &(lw_export_options){.part = &part}, path, reducer->error));
    LW_TRY(lw_network_load(path, NULL, &self->network, reducer->error));
    LW_TRY(lw_trial_options(&reducer->options, self->network, &reducer->arena, &self->options,
                            reducer->error));
    return lw_trace_open(NULL, LW_TRACE_APPEND, &self->trace, reducer->error);
}

static void end_trial(trial *self) {
    lw_diff_free(self->diff);
    lw_recording_free(self->runs[LW_SIDE_A]);
    lw_recording_free(self->runs[LW_SIDE_B]);
    lw_trace_close(self->trace);
    lw_network_free(self->network);
}

static lw_status record(trial *self, lw_side side) {
    lw_error *error = self->reducer->error;
    lw_recorder recorder = {.trace = self->trace};
    lw_run_limits limits = {.caller = self->reducer->options.caller};
    LW_TRY(lw_run_within(self->network, side == LW_SIDE_A ? "reference" : self->reducer->backend,
                         limits, &self->feed, lw_record_visitor(), &recorder, error));
    return lw_trace_load(self->trace, recorder.summary->name, &self->runs[side], error);
}

/* A number that made a name unique in the large model may not be needed in the small one. */
static bool is_same_layer(const char *large, const char *small) {
    size_t length = strlen(small);
    return strncmp(large, small, length) == 0 && (large[length] == '\0' || large[length] == '#');
}

static bool shows_culprit(const lw_diff *diff, const lw_culprit *original) {
    for (size_t i = 0; i < diff->culprit_count; i++) {
        const lw_culprit *found = &diff->culprits[i];
        bool overlaps = found->cause == LW_CAUSE_DRIFT && original->cause == LW_CAUSE_DRIFT;
        for (size_t j = 0; j < found->layer_count * original->layer_count; j++) {
            overlaps = overlaps || is_same_layer(original->layers[j / found->layer_count].name,
                                                 found->layers[j % found->layer_count].name);
        }
        if (overlaps) {
            return true;
        }
    }
    return false;
}

static lw_status judge(trial *self) {
    LW_TRY(begin_trial(self));
    LW_TRY(record(self, LW_SIDE_A));
    LW_TRY(record(self, LW_SIDE_B));
    self->options.allow_unjudged = true;
    return lw_inquire(self->runs[LW_SIDE_A], self->runs[LW_SIDE_B], &self->options, NULL,
                      &self->diff, self->reducer->error);
}

lw_status lw_reducer_try(lw_reducer *reducer, bool *shows_fault) {
    trial self = {.reducer = reducer};
    lw_status status = judge(&self);
    *shows_fault = status == LW_OK && shows_culprit(self.diff, reducer->culprit);
    end_trial(&self);
    return status;
}

static lw_status deliver(trial *self) {
    lw_reducer *reducer = self->reducer;
    LW_TRY(begin_trial(self));
    LW_TRY(lw_write_test_data(self->network, &self->feed, reducer->folder, reducer->error));
    lw_compare_options options = {
        .networks = {self->network},
        .backends = {NULL, reducer->backend},
        .limits.caller = reducer->options.caller,
        .feed = &self->feed,
        .tolerances = self->options.tolerances,
        .tolerance_count = self->options.tolerance_count,
        .allow_unjudged = true,
    };
    LW_TRY(reducer->backend != NULL ? lw_compare(&options, &self->diff, reducer->error) : LW_OK);
    const char *path = NULL;
    lw_output output;
    LW_TRY(path_of(reducer, "README.txt", &path));
    LW_TRY(lw_output_open(&output, path, reducer->error));
    lw_status status = lw_write_reduction_readme(reducer->culprit, reducer->backend, self->diff,
                                                 output.stream, reducer->error);
    return lw_output_close(&output, status, reducer->error);
}

lw_status lw_reducer_deliver(lw_reducer *reducer) {
    trial self = {.reducer = reducer};
    lw_status status = deliver(&self);
    end_trial(&self);
    return status;
}
