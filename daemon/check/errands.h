/* Asking many servers at once, so that those that are down cost one wait between them. */
#pragma once

#include <stddef.h>

/* Calls `run` on each item of an array, each on its own thread. After `limit_ms`, their waits fail at once. */
void errands_run(void (*run)(void *item), void *items, size_t count, size_t item_size, int limit_ms);
