/* Keeps a fence on the source and on each reader that can be asked, and passes their samples to the core. */
#pragma once

#include "engine/engine.h"

/* Replaces the fences with ones for the replica's server. */
void fences_restart(struct engine *engine);
void fences_stop(struct engine *engine);
void fences_tick(struct engine *engine);
