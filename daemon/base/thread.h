/*
 * A long-lived background thread that can be woken, and whose every wait ends at once when it is told to stop. Work
 * that comes and goes belongs on a worker pool (worker_pool.h).
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/wakeup.h"

struct thread {
    pthread_t id;
    int wake_fd, stop_fd;
    atomic_bool stopping;
    pthread_mutex_t lock; /* for whatever it shares with its owner */
    void (*run)(void *context);
    void *context;
};

void thread_start(struct thread *thread, const char *name, void (*run)(void *context), void *context);
/* Joins the thread. Does nothing to a zeroed struct. */
void thread_stop(struct thread *thread);
void thread_wake(struct thread *thread);

/* On the thread itself: sleeps until woken, stopped or timed out (-1 for never). Returns false if it should stop. */
bool thread_idle(struct thread *thread, int timeout_ms);

/* Starts a bare thread, or aborts. */
pthread_t thread_spawn(const char *name, void *(*run)(void *context), void *context);
