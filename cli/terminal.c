/* Remarks, colours and the progress bar. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30,
};

static const double seconds_between_bars = 0.1;

void cli_say(const char *message) {
    lw_text text = {0};
    char *copy = strdup(message);
    for (char *rest = copy; rest != NULL;) {
        lw_text_append(&text, rest == copy ? "layerwalk: " : "  ");
        lw_text_printable(&text, strsep(&rest, "\n"));
        lw_text_append(&text, "\n");
    }
    fputs(copy != NULL ? lw_text_string(&text) : "layerwalk: out of memory\n", stderr);
    free(copy);
    lw_text_free(&text);
}

static void show_remark(void *self, const char *remark) {
    (void)self;
    cli_say(remark);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void draw_bar(const char *task, double done, const char *detail) {
    lw_text text = {0};
    lw_text_printable(&text, task);
    lw_text_append(&text, " [");
    for (int i = 0; i < BAR_WIDTH; i++) {
        lw_text_append(&text, i < done * BAR_WIDTH ? "#" : "-");
    }
    fprintf(stderr, "\r%s] %3.0f%%%s%s\x1b[K", lw_text_string(&text), 100 * done,
            detail[0] != '\0' ? ", " : "", detail);
    lw_text_free(&text);
}

static void show_progress(void *self, const char *task, double done, const char *detail) {
    cli_bar *bar = self;
    if (done >= 1) {
        fputs(bar->is_drawn ? "\r\x1b[K" : "", stderr);
        bar->is_drawn = false;
    } else if (!bar->is_drawn || now() - bar->last_drawn >= seconds_between_bars) {
        draw_bar(task, done, detail);
        *bar = (cli_bar){now(), true};
    }
}

static bool wants_colour(void) {
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (refusal == NULL || refusal[0] == '\0') && terminal != NULL &&
           strcmp(terminal, "dumb") != 0;
}

lw_console cli_open_console(cli_bar *bar) {
    return (lw_console){
        .text = stdout,
        .has_colours = wants_colour(),
        .remark = show_remark,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        .self = bar,
    };
}
