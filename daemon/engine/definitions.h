/*
 * Brings the catalog up to date. A changed definition is read first and the binlog's end after it, so it is proven
 * from that end on. Until the stream gets there the table's rows are only hints, and a resync waits.
 */
#pragma once

#include "engine/engine.h"

/* At the first attach, fails if a rule that the checkpoint does not know does not fit its table. */
bool definitions_reload(struct engine *engine, struct sql *sql, struct error *error);

/* Takes in the rules that have been added. Their tables are stale until the next reload. */
void definitions_adopt_rules(struct engine *engine);

/* A reload, on a connection of its own, as DDL is too rare to keep one for. */
bool definitions_read(struct engine *engine, struct error *error);
