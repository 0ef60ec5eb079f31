/* Asks many servers at once, so that those that are down cost one wait between them. */
#pragma once

#include <stddef.h>

/*
 * Calls `run` on each item of an array, on several threads, and returns when all calls have. After `limit_ms`, or once
 * the caller is cancelled, their waits fail at once.
 */
void run_in_parallel(void (*run)(void *item), void *items, size_t count, size_t item_size, int limit_ms);
