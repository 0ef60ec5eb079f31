/* Takes the reloader's new rules. A new rule gets a resync, and the stored keys of one that is gone a sweep. */
#pragma once

#include "engine/engine.h"

/* Between two transactions, so that each commit meets the old rules or the new. It starts a step. */
void reload_while_streaming(struct engine *engine);
/* The next attach reads the rules' tables, and saves their resyncs. */
void reload_while_detached(struct engine *engine);
