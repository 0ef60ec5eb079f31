/* Runs the SQL of a rule that has a whole plan: its query, its lookups and its `keys`. */
#pragma once

#include "engine/jobs/scan.h"

struct querier {
    const struct plan *plan;
    struct sql *sql;
    const struct sink *results;
    struct error *error;
};

/*
 * A sink that answers each EFFECT_QUERY, and passes anything else on. If the server fails the query, the EFFECT_QUERY
 * is passed on too, with the error set. Only a lost connection stops the work.
 */
struct sink querier_sink(struct querier *querier);

/* Emits the effect of each key that an EFFECT_LOOKUP finds. Fails with ERROR_CONFIG if there may be others. */
bool querier_look_up(const struct querier *querier, struct slice lookup);

/* Whether a scan of the whole plan can list its keys. */
bool querier_knows_keys(const struct plan *plan);
/* Emits the effect of each of the next `limit` keys, with the connection idle. The cursor is as a scan's. */
bool querier_list_keys(const struct querier *querier, size_t limit, struct buf *cursor, size_t *count);
