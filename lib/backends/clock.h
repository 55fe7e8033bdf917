/* The clock by which backends time layers and wait for runners. */
#ifndef LW_BACKENDS_CLOCK_H
#define LW_BACKENDS_CLOCK_H

#include <layerwalk/backend.h>

#include <time.h>

/* Seconds since some fixed moment. */
static inline double lw_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The seconds for which a runner may send nothing. */
static inline double lw_timeout_of(lw_run_limits limits) {
    const double usual = 1800;
    return limits.timeout > 0 ? limits.timeout : usual;
}

#endif
