/*
 * Chooses the server to follow, and decides whether the position holds there. If it does not, or commits may have
 * been lost, every rule is owed a resync, and that is on disk before any effect from the new position is sent.
 */
#pragma once

#include "engine/engine.h"

/* On success the feed's server, the position and the catalog are ready for a stream. */
bool attach(struct engine *engine, struct error *error);
