/* Drawing the progress bar, and taking it away again. */
#include "progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    WIDTH = 30,
};

static const double interval = 0.1;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void draw_bar(cli_progress *progress, const char *label, double done, const char *remark) {
    lw_text text = {0};
    lw_text_printable(&text, label);
    lw_text_append(&text, " [");
    for (int i = 0; i < WIDTH; i++) {
        lw_text_append(&text, i < done * WIDTH ? "#" : "-");
    }
    fprintf(stderr, "\r%s] %3.0f%%%s\x1b[K", lw_text_string(&text), 100 * done, remark);
    lw_text_free(&text);
    progress->last_drawn = now();
    progress->is_drawn = true;
}

static void erase(cli_progress *progress) {
    fputs(progress->is_drawn ? "\r\x1b[K" : "", stderr);
    progress->is_drawn = false;
}

static void draw(cli_progress *progress, size_t sample, size_t layer) {
    double within = (double)layer / (double)(progress->layer_count + 1);
    char remark[64];
    snprintf(remark, sizeof remark, ", sample %zu of %zu", sample + 1, progress->sample_count);
    draw_bar(progress, progress->backend,
             ((double)sample + within) / (double)progress->sample_count, remark);
}

static lw_status begin(void *self, const lw_network *network, lw_error *error) {
    (void)error;
    ((cli_progress *)self)->layer_count = lw_network_layer_count(network);
    return LW_OK;
}

static lw_status prepared(void *self, const lw_run_info *info, lw_error *error) {
    (void)error;
    ((cli_progress *)self)->backend = info->backend;
    draw(self, 0, 0);
    return LW_OK;
}

static lw_status advance(void *self, const lw_layer *layer, lw_error *error) {
    (void)error;
    if (now() - ((cli_progress *)self)->last_drawn >= interval) {
        draw(self, lw_layer_step(layer)->sample, lw_layer_id(layer) + 1);
    }
    return LW_OK;
}

static lw_status end(void *self, lw_status outcome, lw_error *error) {
    (void)outcome;
    (void)error;
    erase(self);
    return LW_OK;
}

static bool wants_nothing(void *self, const lw_tensor *tensor) {
    (void)self;
    (void)tensor;
    return false;
}

lw_bound_visitor cli_progress_visitor(cli_progress *progress) {
    static const lw_visitor bar = {
        .begin = begin, .layer = advance, .end = end, .prepared = prepared, .wants = wants_nothing};
    static const lw_visitor nothing = {0};
    return (lw_bound_visitor){isatty(STDERR_FILENO) ? &bar : &nothing, progress};
}

static void show_judging(void *self, double done) {
    cli_progress *progress = self;
    if (done >= 1) {
        erase(progress);
    } else if (!progress->is_drawn || now() - progress->last_drawn >= interval) {
        draw_bar(progress, progress->task != NULL ? progress->task : "judging", done, "");
    }
}

lw_progress cli_judging_progress(cli_progress *progress) {
    return (lw_progress){isatty(STDERR_FILENO) ? show_judging : NULL, progress};
}
