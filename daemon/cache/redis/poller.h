/* Reads a cluster's topology every second, on its own thread. */
#pragma once

#include "cache/redis/topology.h"

struct cluster_poller;

/* `wakeup` is signalled when there is an event. */
struct cluster_poller *cluster_poller_start(const struct cache_setup *setup, int wakeup);
void cluster_poller_stop(struct cluster_poller *poller);
/* Gives the caller the topology if it has changed since the last call, else NULL. `problem` has no text if all is well.
 */
struct topology *cluster_poller_take(struct cluster_poller *poller, struct error *problem);
