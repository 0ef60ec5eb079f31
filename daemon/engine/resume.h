/* Takes up where the checkpoint left off. */
#pragma once

#include "engine/engine.h"

/* A missing or damaged checkpoint is a first start. Fails only if the file must not be overwritten. */
bool resume(struct engine *engine, struct error *error);
