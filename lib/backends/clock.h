/* The clock by which backends time layers and wait for runners. */
#ifndef LW_BACKENDS_CLOCK_H
#define LW_BACKENDS_CLOCK_H

#include <time.h>

/* Seconds since some fixed moment. */
static inline double lw_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
