/* The cache servers of a config, opened for writing. */
#pragma once

#include "core/core.h"

/* A zeroed struct has none. */
struct targets {
    struct cache_setup *setups;
    struct core_target *at;
    size_t setup_count, count;
};

/* `wakeup` is signalled when a cache has an event to report. Free the targets even if this fails. */
bool targets_open(struct targets *targets, const struct config *config, int wakeup, struct error *error);
/* Closes the caches, so that nothing more is written. Each target's `server` stays valid. */
void targets_close(struct targets *targets);
void targets_free(struct targets *targets);

/* Lists the sockets on which some cache could go on, at most CACHE_MAX_SOCKETS for each, and returns how many. */
size_t targets_list_sockets(const struct targets *targets, struct pollfd *sockets);
/* Whether a cache is up whose keys will outlive this process. */
bool targets_have_lasting_cache(const struct targets *targets);
