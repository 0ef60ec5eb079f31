/*
 * With `standby`, a daemon opens no cache until it has the group's lock, and goes on from the former holder's
 * checkpoint.
 *
 * That holder may write until its lease ends, so the rules that store are resynced after that. What it sent and did not
 * see acknowledged within its lease could land at any time; it deletes those keys itself, once it finds the lock gone.
 */
#pragma once

#include "source/lease.h"

struct engine;

/* A zeroed struct is a daemon without `standby`. */
struct standby {
    struct lease *lease;
    struct lease_news news;
    bool waiting, deposed;
    bool ran_before; /* in this process, so a refusal is no longer a reason to exit */
    int64_t sweeps_from_ms;
};

/* Leaves `waiting` set if the engine is to stop or start again. Fails if the source refuses the first login. */
bool standby_wait(struct engine *engine, struct error *error);
/* Once the checkpoint is resumed. */
void standby_take_over(struct engine *engine);
/* Stops the engine if the lock is lost, and returns whether it may go on writing. */
bool standby_tend(struct engine *engine);
/* Closes the caches, and deletes the keys that were in flight. */
void standby_step_down(struct engine *engine);
