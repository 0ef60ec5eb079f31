/* Runs lookups: the SELECTs that find which of a rule's keys a changed row concerns. */
#pragma once

#include "reads/queries.h"

#define LOOKUP_LOST_WATCH "the watches have been derived anew since the row changed"

/* Below eq_range_index_dive_limit, beyond which the server plans by statistics that a bulk load may have outdated. */
enum { LOOKUP_BATCH_SIZE = 128 };

/*
 * Emits the effect of each key that some EFFECT_LOOKUPs find. Fails with ERROR_CONFIG if there may be other keys. There
 * is one lookup, or up to LOOKUP_BATCH_SIZE that have the same effect_batching_watch(), and so can share SELECTs.
 */
bool lookups_run(const struct querier *querier, const struct effect *lookups, size_t count);
