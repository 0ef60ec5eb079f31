/* Finds the checkpoint that a start goes on from. */
#pragma once

#include "engine/engine.h"

/*
 * Fills in `resumed` and what it says of the server, and gives each table pattern a rule for its saved tables. `reason`
 * is why a route that the checkpoint lacks needs a resync.
 */
bool resume_load(struct engine *engine, enum resync_reason *reason, struct error *error);
