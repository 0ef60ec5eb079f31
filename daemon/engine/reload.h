/* Changes the rules of a running engine. */
#pragma once

#include "engine/engine.h"

/*
 * Takes the reloader's new rules, between two groups of the stream, so that each commit meets the old rules or the new.
 * A new rule is owed a resync, and the stored keys of one that is gone a sweep. If this fails, attach again.
 */
bool reload_rules(struct engine *engine, struct error *error);
/* The same with no stream. The next attach reads the rules' tables, and saves what they are owed. */
void reload_rules_while_detached(struct engine *engine);
