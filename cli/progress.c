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

static void draw(cli_progress *progress, size_t sample, size_t layer) {
    double within = (double)layer / (double)(progress->layer_count + 1);
    double done = ((double)sample + within) / (double)progress->sample_count;
    lw_text text = {0};
    lw_text_printable(&text, progress->backend);
    lw_text_append(&text, " [");
    for (int i = 0; i < WIDTH; i++) {
        lw_text_append(&text, i < done * WIDTH ? "#" : "-");
    }
    fprintf(stderr, "\r%s] %3.0f%%, sample %zu of %zu\x1b[K", lw_text_string(&text), 100 * done,
            sample + 1, progress->sample_count);
    lw_text_free(&text);
    progress->last_drawn = now();
    progress->is_drawn = true;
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
    cli_progress *progress = self;
    fputs(progress->is_drawn ? "\r\x1b[K" : "", stderr);
    progress->is_drawn = false;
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
