/* For a driver that passes its operations on to other drivers, its parts: a cluster to its nodes, for example. */
#pragma once

#include "cache/cache.h"

/* Serves a part, and moves its events and refusals to the whole. Keys that may be reordered go to `overtaken`. */
void composite_serve_part(struct cache *whole, struct cache *part, struct buf *overtaken);
/* Has the whole show the state of this part's server as its own. */
void composite_show_part(struct cache *whole, struct cache *part);
