/* Threads that wait for shares of a loop. */
#include "base/crew.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>

typedef struct member {
    pthread_t thread;
    sem_t start;
    sem_t done;
    lw_share_work *work; /* NULL tells it to end. */
    void *context;
    lw_share share;
} member;

struct lw_crew_state {
    member members[LW_MOST_SHARES];
    size_t count;
};

/* Loops come in quick succession, and waking a thread can take longer than one of them. */
static void await(sem_t *signal) {
    const int tries_awake = 2000;
    for (int i = 0; i < tries_awake; i++) {
        if (sem_trywait(signal) == 0) {
            return;
        }
        sched_yield();
    }
    while (sem_wait(signal) != 0) {
        /* A signal handler ran. */
    }
}

static void *serve(void *argument) {
    member *self = argument;
    for (await(&self->start); self->work != NULL; await(&self->start)) {
        self->work(self->context, self->share);
        sem_post(&self->done);
    }
    return NULL;
}

/* Gives how many members there are, up to `wanted`. */
static size_t recruit(lw_crew *crew, size_t wanted) {
    if (crew->state == NULL && wanted > 0) {
        crew->state = calloc(1, sizeof *crew->state);
    }
    struct lw_crew_state *state = crew->state;
    if (state == NULL) {
        return 0;
    }
    while (state->count < wanted) {
        member *recruited = &state->members[state->count];
        sem_init(&recruited->start, 0, 0);
        sem_init(&recruited->done, 0, 0);
        if (pthread_create(&recruited->thread, NULL, serve, recruited) != 0) {
            return state->count;
        }
        state->count++;
    }
    return wanted;
}

void lw_crew_share(lw_crew *crew, size_t shares, size_t items, lw_share_work *work, void *context) {
    size_t helpers = recruit(crew, shares - 1);
    for (size_t i = 0; i < shares; i++) {
        lw_share share = {i, items * i / shares, items * (i + 1) / shares};
        if (i < helpers) {
            member *helper = &crew->state->members[i];
            helper->work = work;
            helper->context = context;
            helper->share = share;
            sem_post(&helper->start);
        } else {
            work(context, share);
        }
    }
    for (size_t i = 0; i < helpers; i++) {
        await(&crew->state->members[i].done);
    }
}

void lw_crew_dismiss(lw_crew *crew) {
    for (size_t i = 0; crew->state != NULL && i < crew->state->count; i++) {
        member *leaving = &crew->state->members[i];
        leaving->work = NULL;
        sem_post(&leaving->start);
        pthread_join(leaving->thread, NULL);
        sem_destroy(&leaving->start);
        sem_destroy(&leaving->done);
    }
    free(crew->state);
    crew->state = NULL;
}

size_t lw_usual_thread_count(void) {
    cpu_set_t usable;
    size_t count =
        sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable) : 1;
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur >> 31 < count) {
        count = space.rlim_cur >> 31;
    }
    return count > 0 ? count : 1;
}
