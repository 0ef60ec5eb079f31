/* Acts on what happens to a cache server: it goes down, loses a connection or writes, or is flushed or replaced. */
#pragma once

#include "core/state.h"

/* Reads the server's replies, acts on its events, and gives it more to do. */
void cache_events_serve(struct core *core, struct target *target);
/* Makes up for whatever the routes' queues and logs have had to drop. */
void cache_events_repair_losses(struct core *core);
/* Whether the checkpoint must stay where it is, because writes that count as acknowledged may be sent again. */
bool cache_events_hold_checkpoint(const struct core *core);
