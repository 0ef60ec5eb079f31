/*
 * Deletes that a server has refused, as a proxy does while a server behind it is down. They wait here, so that they
 * hold up no other key, and are tried again at least once a second.
 */
#pragma once

#include "base/backoff.h"
#include "cache/backlog.h"

/* A zeroed struct has none. */
struct retries {
    struct buf commands;
    uint64_t lowest;  /* number among `commands` */
    uint64_t highest; /* number that has been refused, until all are through; otherwise 0 */
    struct backoff backoff;
};

void retries_add(struct retries *retries, const struct command *command, int64_t now_ms);
/* The lowest number that waits, or UINT64_MAX. */
uint64_t retries_lowest(const struct retries *retries);
/* Whether it is time to send them again, given the lowest number that the server has yet to answer. */
bool retries_are_due(const struct retries *retries, uint64_t unanswered, int64_t now_ms);
/* Returns true once, when every refused delete has gone through, given the lowest number not yet acknowledged. */
bool retries_conclude(struct retries *retries, uint64_t unacknowledged);
