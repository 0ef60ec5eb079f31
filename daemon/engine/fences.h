/* Keeps a fence on the source and on each reader that can be asked, and passes their samples to the core. */
#pragma once

#include "engine/engine.h"

/* Replaces the fences with ones for the replica's server. */
void fences_restart(struct engine *engine);
/*
 * Gives the core the binlog's end that the attach has read, as the first sample of a new fence. The stream can outrun
 * the fence's own, and no commit settles by its age without one. Call it after core_attach().
 */
void fences_sample_end(struct engine *engine, const struct position *end);
void fences_stop(struct engine *engine);
void fences_tick(struct engine *engine);
