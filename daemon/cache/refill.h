/*
 * A shared Redis structure that lacks a member is wrong, where a key that lacks its value is only absent. So a server
 * that has failed to add one is failing, and the command stays unacknowledged, until the values are sent again. Each
 * attempt costs a prefill, so they grow further apart while the failures go on.
 */
#pragma once

#include <stdint.h>

#include "base/backoff.h"
#include "base/error.h"

/* A zeroed struct has no refill pending. */
struct refill {
    uint64_t lowest; /* number of a failed command, or 0 if no refill is pending */
    struct error problem;
    struct backoff retry;
};

void refill_request(struct refill *refill, uint64_t number, const struct error *problem, int64_t now_ms);
/* Returns true if it is time to send the values. The refill is then no longer pending. */
bool refill_take(struct refill *refill, int64_t now_ms);
