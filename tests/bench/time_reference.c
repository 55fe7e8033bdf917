/* Times inferences on the reference backend, with generated inputs and nothing recorded.
 *
 * Usage: time-reference MODEL BACKEND RUNS
 * Prints a line for each run: its seconds on the clock, then its seconds of processor time. */
#include <layerwalk/inputs.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct timer {
    double wall;
    double processor;
} timer;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static lw_status start(void *self, const lw_sample *sample, lw_error *error) {
    (void)sample;
    (void)error;
    *(timer *)self = (timer){seconds(CLOCK_MONOTONIC), seconds(CLOCK_PROCESS_CPUTIME_ID)};
    return LW_OK;
}

static lw_status stop(void *self, const lw_sample *sample, lw_error *error) {
    (void)sample;
    (void)error;
    const timer *began = self;
    printf("%f %f\n", seconds(CLOCK_MONOTONIC) - began->wall,
           seconds(CLOCK_PROCESS_CPUTIME_ID) - began->processor);
    return LW_OK;
}

int main(int count, char **arguments) {
    static const lw_visitor timing = {.begin_sample = start, .end_sample = stop};
    if (count != 4) {
        fputs("Usage: time-reference MODEL BACKEND RUNS\n", stderr);
        return EXIT_FAILURE;
    }
    lw_error error = {0};
    lw_network *network = NULL;
    lw_inputs *inputs = NULL;
    lw_input_options options = {.sample_count = strtoul(arguments[3], NULL, 10)};
    lw_status status = lw_network_load(arguments[1], NULL, &network, &error);
    if (status == LW_OK) {
        status = lw_inputs_open(network, &options, &inputs, &error);
    }
    if (status == LW_OK) {
        status =
            lw_run(network, arguments[2], lw_inputs_feed(inputs), &timing, &(timer){0}, &error);
    }
    if (status != LW_OK) {
        fprintf(stderr, "%s\n", error.message);
    }
    lw_inputs_free(inputs);
    lw_network_free(network);
    return status == LW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
