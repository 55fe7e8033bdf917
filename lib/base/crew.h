/* A few threads that share loops. They start at their first use. Start from {0}. */
#ifndef LW_BASE_CREW_H
#define LW_BASE_CREW_H

#include <stddef.h>

enum {
    LW_MOST_SHARES = 64,
};

typedef struct lw_crew {
    struct lw_crew_state *state;
} lw_crew;

/* One thread's part of the items: from `first`, up to but without `end`. */
typedef struct lw_share {
    size_t number;
    size_t first;
    size_t end;
} lw_share;

typedef void lw_share_work(void *context, lw_share share);

/* Calls `work` for each of `shares` parts of `items`, and returns when all are done. The caller's
 * thread takes the last, and any for which no thread can be started. */
void lw_crew_share(lw_crew *crew, size_t shares, size_t items, lw_share_work *work, void *context);
void lw_crew_dismiss(lw_crew *crew);

/* One for each processor that this process may use, but only one for each 2 GiB of `ulimit -v`:
 * a thread's stack, heap and buffer for matrix products reserve a tenth of that. */
size_t lw_usual_thread_count(void);

#endif
