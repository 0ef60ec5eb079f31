/* Rows by SELECT, with the same text as the binlog decoder gives. Each call is one statement, on a fresh snapshot. */
#pragma once

#include "row/row.h"
#include "source/sql.h"

struct selection {
    const struct table *table;
    const struct column_list *columns; /* the others are VALUE_UNKNOWN */
    const char *filter;                /* an SQL condition, or NULL */
    /* `row` is NULL if it does not meet the filter. Returning false fails the call, and spends the connection. */
    bool (*visit)(void *context, const struct value *row);
    void *context;
};

bool select_where(struct sql *sql, const struct selection *selection, struct slice condition, struct error *error);

/*
 * Reads up to `limit` rows in the order of a unique key. `cursor` is the condition for the rows not yet read, and is
 * moved on: empty stands for all of them before the call, and for none after it.
 */
bool select_chunk(struct sql *sql, const struct selection *selection, const struct column_list *order, size_t limit,
                  struct buf *cursor, struct error *error);

/* Moves the cursor to a random place if the key starts with an integer, and leaves it alone if not. */
bool select_seek_random(struct sql *sql, const struct table *table, const struct column_list *order, struct buf *cursor,
                        struct error *error);

/* MySQL 5.7 prints U+001F in a JSON string as it is, which is not JSON. The result borrows `out`. */
struct slice select_repair_json(struct slice json, struct buf *out);
