/* Reads a plan's rows from the database, as effects. The rows of a whole plan are those of its rule's `keys`. */
#pragma once

#include "rules/effects.h"
#include "source/sql.h"

/* Where the effects of SQL reads go. Either call returns false to stop the work. */
struct sink {
    bool (*begin_read)(void *context); /* before each SELECT; may be NULL */
    /* `row` is NULL for an effect that comes from no row. */
    bool (*emit)(void *context, const struct effect *effect, const struct value *row);
    void *context;
};

/* A scan of a plan's table in the order of a unique key, in chunks that adapt to the rows' size and the server's speed.
 */
struct scan {
    const struct plan *plan;
    struct buf cursor; /* as select_chunk() takes it */
    size_t limit;      /* rows in the next chunk; 0 starts small */
    size_t rows;       /* in the last one */
    bool finished;
};

/* Emits the effect of each row in the next chunk, of at most `most_rows`. */
bool scan_chunk(struct scan *scan, struct sql *sql, size_t most_rows, const struct sink *sink, struct error *error);

/* Emits the effect of each row that meets an SQL condition. */
bool scan_where(const struct plan *plan, struct sql *sql, struct slice condition, const struct sink *sink,
                struct error *error);
