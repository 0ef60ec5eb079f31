/* Reads a cluster's topology every second, on its own thread. */
#pragma once

#include "cache/redis/topology.h"

struct surveyor;

/* `wakeup` is signalled when there is news. */
struct surveyor *surveyor_start(const struct cache_setup *setup, int wakeup);
void surveyor_stop(struct surveyor *surveyor);
/* Gives the caller the topology if it has changed since the last call, else NULL. `problem` has no text if all is well.
 */
struct topology *surveyor_take(struct surveyor *surveyor, struct error *problem);
