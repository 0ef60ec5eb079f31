/* Lists the keys that a query rule should have, from its `keys` and its fields' `values`. They are a scan's rows. */
#pragma once

#include "reads/queries.h"

/* Whether the query plan's keys can be listed. */
bool key_list_exists(const struct plan *plan);
/*
 * Runs `keys`, and adds the tuple of each key after a scan's cursor to the list. With a `sample` other than 0, it adds
 * at most that many, in an order that an index can serve, and may pass over keys that a collation finds equal.
 */
bool key_list_read(const struct querier *querier, struct slice cursor, size_t sample, struct worklist *list);
/* Emits the effect of each of the list's next `limit` keys, with the connection idle, and moves the cursor on. */
bool key_list_emit(const struct querier *querier, struct worklist *list, size_t limit, struct buf *cursor,
                   size_t *count);
