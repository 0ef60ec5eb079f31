/* Between the engine's state and a checkpoint. */
#pragma once

#include "catalog/bindings.h"
#include "core/checkpoint.h"
#include "engine/send/dispatch.h"

/* The text of a checkpoint at `position`, with what is owed now. */
void snapshot_format(const struct dispatch *dispatch, const struct catalog *catalog, const struct server *server,
                     const struct position *position, struct buf *out);

/* Takes over what was owed. A route that is new is owed a resync for `new_cause`; one that is gone is retired. */
void snapshot_restore_routes(struct routes *routes, const struct checkpoint *saved, const char *new_cause);
/* After the catalog's first refresh: a table whose definition is the saved one has not changed. */
void snapshot_restore_tables(struct catalog *catalog, const struct checkpoint *saved);
/* The keys of a saved route; NULL if it has none. The caller frees the pattern. */
struct pattern *snapshot_pattern(const struct saved_route *saved);
