/* From layers and samples to the share of a task that is done. */
#include "jobs/commands/progress.h"

static void tell(const lw_task_progress *self, const char *task, double done, const char *detail) {
    const lw_console *console = &self->request->console;
    console->progress(console->self, task, done, detail);
}

static void tell_layer(const lw_task_progress *self, size_t sample, size_t layer) {
    double within = (double)layer / (double)(self->layer_count + 1);
    char detail[64];
    snprintf(detail, sizeof detail, "sample %zu of %zu", sample + 1, self->sample_count);
    tell(self, self->backend, ((double)sample + within) / (double)self->sample_count, detail);
}

static lw_status begin(void *self, const lw_network *network, lw_error *error) {
    (void)error;
    ((lw_task_progress *)self)->layer_count = lw_network_layer_count(network);
    return LW_OK;
}

static lw_status prepared(void *self, const lw_run_info *info, lw_error *error) {
    (void)error;
    ((lw_task_progress *)self)->backend = info->backend;
    tell_layer(self, 0, 0);
    return LW_OK;
}

static lw_status advance(void *self, const lw_layer *layer, lw_error *error) {
    (void)error;
    tell_layer(self, lw_layer_step(layer)->sample, lw_layer_id(layer) + 1);
    return LW_OK;
}

static lw_status end(void *self, lw_status outcome, lw_error *error) {
    (void)outcome;
    (void)error;
    tell(self, "", 1, "");
    return LW_OK;
}

lw_bound_visitor lw_progress_visitor(lw_task_progress *progress) {
    static const lw_visitor teller = {.begin = begin,
                                      .layer = advance,
                                      .end = end,
                                      .prepared = prepared,
                                      .wants = lw_wants_nothing};
    static const lw_visitor nothing = {0};
    return (lw_bound_visitor){progress->request->console.progress != NULL ? &teller : &nothing,
                              progress};
}

static void tell_judging(void *context, double done) {
    const lw_task_progress *self = context;
    tell(self, self->task != NULL ? self->task : "judging", done, "");
}

lw_progress lw_judging_progress(lw_task_progress *progress) {
    return (lw_progress){progress->request->console.progress != NULL ? tell_judging : NULL,
                         progress};
}
