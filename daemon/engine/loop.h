/* The event loop. Each round sleeps until something is ready or due, and then gives every part its turn. */
#pragma once

#include "engine/engine.h"

/* Returns when the engine's phase is PHASE_ENDED. */
void loop_run(struct engine *engine);
