/* Looks at the source's hosts every few seconds, on its own thread, for what the stream itself would never show. */
#pragma once

#include "source/unlogged.h"

enum lookout_news {
    LOOKOUT_QUIET,
    LOOKOUT_MOVED,   /* another server should be followed now, or this one is cut off from its cluster */
    LOOKOUT_REFUSED, /* the server has stopped logging what stoker needs */
};

struct lookout;

struct lookout *lookout_start(const struct config *config, const struct server *followed);
void lookout_stop(struct lookout *lookout);

/* False once the followed server has been seen with settings under which a crash can lose commits. */
bool lookout_saw_durable(struct lookout *lookout);
/* The latest finding; `reason` is set unless all is quiet. */
enum lookout_news lookout_news(struct lookout *lookout, struct error *reason);

/*
 * Moves what has been found since the last call into zeroed signs; their `now` stays 0 if there has been no look. A
 * `period` with a new end starts a new search for tables.
 */
void lookout_take_signs(struct lookout *lookout, struct unlogged_period period, struct unlogged_signs *signs);
