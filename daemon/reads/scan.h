/* Reads a plan's rows from the database, as effects. The rows of a query plan are those of its rule's `keys`. */
#pragma once

#include "reads/worklist.h"
#include "rules/effects.h"
#include "source/indexes.h"

/* Where the effects of SQL reads go. Either call returns false to stop the work. */
struct sink {
    bool (*begin_read)(void *context); /* before each SELECT; may be NULL */
    /* `row` is NULL for an effect that comes from no row. */
    bool (*emit)(void *context, const struct effect *effect, const struct value *row);
    void *context;
};

/* A sample costs only the rows that it reads, but may pass over some, and may finish before the table does. */
enum scan_extent {
    SCAN_ALL,
    SCAN_SAMPLE,        /* from the cursor on */
    SCAN_RANDOM_SAMPLE, /* from a random place if the index starts with an integer, and else from the cursor */
};

/*
 * A scan reads each of a plan's rows once, in chunks that adapt to the rows' size and the server's speed. Each chunk is
 * a fresh read. How it finds them depends on the table's best unique index:
 *
 * - An ordered index is walked, each chunk from the end of the last.
 * - Of any other index, such as one on a prefix, the entries are listed once, and each chunk looks some of them up.
 *   The same goes for a rule's `keys`.
 * - With no index that the server can search, each chunk scans the table for a share of its rows.
 *
 * Set the members before `rows`, and zero the rest.
 */
struct scan {
    const struct plan *plan; /* with an `order`, or a query plan that knows its keys */
    /*
     * The place reached, from which another scan can go on; empty at the start and at the end. For a table it is an SQL
     * condition that all unread rows meet, so it stays valid if the table's indexes change.
     */
    struct buf cursor;
    const char *spool_directory; /* as worklist_new() takes it */
    enum scan_extent extent;
    size_t limit; /* rows in the next chunk; 0 starts small */

    size_t rows; /* in the last chunk */
    bool finished;

    bool has_begun;
    struct index index;
    struct worklist *worklist; /* or NULL */
    double hash_share;         /* of the rows, for the next chunk of a table with no index */
};

/* Emits the effect of each row in the next chunk. It has at most `max_rows`, unless it takes a scan of the table. */
bool scan_chunk(struct scan *scan, struct sql *sql, size_t max_rows, const struct sink *sink, struct error *error);
void scan_free(struct scan *scan);

/* Runs a whole scan. */
bool scan_all(const struct plan *plan, const char *spool_directory, struct sql *sql, const struct sink *sink,
              struct error *error);
/* Emits the effect of each row that meets an SQL condition. */
bool scan_where(const struct plan *plan, struct sql *sql, struct slice condition, const struct sink *sink,
                struct error *error);
/* Emits the effect of each row whose `columns` equal one of `tuples`, a tuple of tuples. `index` may be NULL. */
bool scan_values(const struct plan *plan, struct sql *sql, const struct column_list *columns, const struct index *index,
                 struct slice tuples, const struct sink *sink, struct error *error);
/* The same for the key's columns. */
bool scan_keys(const struct plan *plan, struct sql *sql, struct slice tuples, const struct sink *sink,
               struct error *error);
