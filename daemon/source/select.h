/* Rows by SELECT, with the same text as the binlog decoder gives. Each call reads a fresh snapshot. */
#pragma once

#include "model/row.h"
#include "source/indexes.h"

struct selection {
    const struct table *table;
    const struct column_list *columns; /* the others are VALUE_UNKNOWN */
    const char *filter;                /* an SQL condition, or NULL */
    /* `row` is NULL if it does not meet the filter. Returning false fails the call, and closes the connection. */
    bool (*visit)(void *context, const struct value *row);
    void *context;
};

bool select_where(struct sql *sql, const struct selection *selection, struct slice condition, struct error *error);

/*
 * Reads the rows whose columns equal one of `tuples`, a tuple of tuples of values' texts. That may take several
 * statements, and none if the columns can hold no such values. `index` is forced, unless it is NULL.
 */
bool select_by_values(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                      const struct index *index, struct slice tuples, struct error *error);

/*
 * Does the same with the values as bound parameters, and a time limit. Each must be one that its column could hold. The
 * statement stays prepared, so this takes one round trip.
 */
bool select_by_arguments(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                         struct slice tuples, int64_t timeout_ms, struct error *error);

enum { SELECT_MAX_CANDIDATES = 200 };

/*
 * Has the server compare tuples of text as the columns would, without reading the table. Of the first candidates, up to
 * that limit, it appends to `equal` each that equals one of `tuples`.
 */
bool select_equal(struct sql *sql, const struct table *table, const struct column_list *columns,
                  const struct slice *candidates, size_t count, struct slice tuples, struct buf *equal,
                  struct error *error);

/*
 * Reads up to `limit` rows along an index. `cursor` is the condition for the rows not yet read, and is moved on: empty
 * stands for all of them before the call, and for none after it. Only with ACCESS_ORDERED does that reach every row.
 * With less, the rows come in whatever order the server likes, which will do for a sample.
 */
bool select_chunk(struct sql *sql, const struct selection *selection, const struct index *index, size_t limit,
                  struct buf *cursor, struct error *error);

/* Moves the cursor to a random place if the index is ordered and starts with an integer, and leaves it alone if not. */
bool select_seek_random(struct sql *sql, const struct table *table, const struct index *index, struct buf *cursor,
                        struct error *error);

/* Passes each entry of an index to `visit`, as a tuple, in any order. If `visit` returns false, it sets the error. */
bool select_entries(struct sql *sql, const struct table *table, const struct index *index,
                    bool (*visit)(void *context, struct slice entry, struct error *error), void *context,
                    struct error *error);
/* Reads the rows that have these entries now. `entries` is a tuple of them. */
bool select_by_entries(struct sql *sql, const struct selection *selection, const struct index *index,
                       struct slice entries, struct error *error);

/* Scans the table for the rows whose CRC-32 of some columns is at least `from`, and below `to`. */
bool select_by_hash(struct sql *sql, const struct selection *selection, const struct column_list *columns,
                    uint64_t from, uint64_t to, struct error *error);
bool select_count(struct sql *sql, const struct table *table, uint64_t *count, struct error *error);
bool select_is_empty(struct sql *sql, const struct table *table, bool *is_empty, struct error *error);

/* MySQL 5.7 prints U+001F in a JSON string as it is, which is not JSON. The result borrows `out`. */
struct slice select_repair_json(struct slice json, struct buf *out);
