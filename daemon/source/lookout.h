/* Looks at the source's hosts every few seconds, on its own thread, for what the stream itself would never show. */
#pragma once

#include "source/server.h"

enum lookout_news {
    LOOKOUT_QUIET,
    LOOKOUT_MOVED,   /* another server should be followed now */
    LOOKOUT_REFUSED, /* the server has stopped logging what stoker needs */
};

struct lookout;

struct lookout *lookout_start(const struct config *config, const struct server *followed);
void lookout_stop(struct lookout *lookout);

/* False once the followed server has been seen with settings under which a crash can lose commits. */
bool lookout_saw_durable(struct lookout *lookout);
/* The latest finding; `reason` is set unless all is quiet. */
enum lookout_news lookout_news(struct lookout *lookout, struct error *reason);
