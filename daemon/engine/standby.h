/*
 * With `standby`, a daemon opens no cache until it has the group's lock, and goes on from the former holder's
 * checkpoint.
 *
 * That holder may write until its lease ends, so the rules that store are resynced after that. What it sent and did not
 * see acknowledged within its lease could land at any time; it deletes those keys itself, once it finds the lock gone.
 */
#pragma once

#include <stdatomic.h>

#include "source/lease.h"

struct engine;

/* A zeroed struct is a daemon without `standby`. */
struct standby {
    struct lease *lease;
    struct lease_status lock;
    bool waiting, deposed;
    bool ran_before; /* in this process, so a refusal is no longer a reason to exit */
    int64_t log_ms;

    /* Once deposed */
    struct buf *keys_in_flight; /* effects, for each target */
    struct work *step_down;
    atomic_bool is_stopping; /* tells that work not to wait for caches that are down */
};

/* Starts asking for the lock. */
void standby_start(struct engine *engine);
/* While `waiting`, which it clears once it has the lock. Fails if the source refuses the first login. */
bool standby_tick(struct engine *engine, struct error *error);
/* Once the checkpoint is resumed. */
void standby_take_over(struct engine *engine);
/* Returns whether this daemon may go on writing. If not, it sets `deposed`, and logs why. */
bool standby_check_lock(struct engine *engine);

/* Closes the caches, and starts deleting the keys that were in flight. */
void standby_step_down(struct engine *engine);
/* Whether those deletes are over. */
bool standby_has_stepped_down(struct engine *engine);
void standby_free(struct engine *engine);
