/*
 * What a query reads, found by asking the server. Each name in the query is replaced in turn by one that does not
 * exist; the server opens tables before it looks at anything else, so it misses a table exactly if that was one.
 */
#pragma once

#include "config/config.h"
#include "source/sql.h"

struct query_table {
    struct table_name table;
    bool is_view;
};

/* A zeroed struct is empty. */
struct query_tables {
    struct query_table *at; /* those under its views too */
    size_t count;
    struct buf sql; /* the query, and the definitions of its views */
};

/* The query must be valid. Fails with ERROR_CONFIG if it calls a stored function, whose tables cannot be known. */
bool query_tables_find(struct query_tables *tables, struct sql *sql, const char *database, const char *query,
                       struct error *error);
void query_tables_free(struct query_tables *tables);

/* A view's SELECT as the server prints it, which the caller frees; or NULL. */
char *query_tables_read_view(struct sql *sql, const char *database, const char *name, struct error *error);
