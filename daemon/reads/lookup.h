/* Finds out from the database what some of a storing rule's keys should hold. */
#pragma once

#include "reads/scan.h"

/* Set the first two, and zero the rest. */
struct lookup {
    const struct plan *plan;
    const char *spool_directory; /* as a scan takes it */
    struct buf wanted;           /* an effect for each key, with its tuple as the value */
    size_t count;
    bool needs_scan; /* a key does not tell its row */
};

/* Without a `tuple`, the key is taken apart for one. */
void lookup_add(struct lookup *lookup, struct slice key, const struct slice *tuple);
/* Whether it is time to run. */
bool lookup_full(const struct lookup *lookup);

/* Emits one effect for each distinct key, a delete if no row has it, or an EFFECT_QUERY if its query failed. On
 * success, empties the lookup. */
bool lookup_run(struct lookup *lookup, struct sql *sql, const struct sink *sink, struct error *error);
void lookup_free(struct lookup *lookup);
