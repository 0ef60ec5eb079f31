/*
 * Asks a MySQL server with GTIDs for signs of changes that are not in its binlog.
 *
 * A stock mysqldump turns sql_log_bin off, and adds its own server's GTIDs to gtid_purged. Some versions do that before
 * the tables and some after, and nothing marks the end of the load. But the dump creates each table anew, and fills it
 * under a write lock. So a table whose CREATE_TIME has moved is one that the load has reached, and a SELECT of it waits
 * until the load has finished with it.
 */
#pragma once

#include "source/server.h"

/* The time in which to look for changed tables, in Unix time by the server's clock. Zero for none. */
struct unlogged_period {
    int64_t since, until;
};

struct unlogged_signs {
    int64_t now;              /* by the server's clock */
    struct gtid_set purged;   /* GTIDs that are in no binlog file */
    struct binlog_offset end; /* a stream that has got here, and lacks some of `purged`, will never be sent them */
    struct buf tables;        /* changed ones, for unlogged_next_table() */
    int64_t tables_until;     /* `tables` has the changes before this time; 0 if there was no search */
};

struct unlogged_table {
    struct slice database, name;
    int64_t created; /* its CREATE_TIME, if nothing else shows the change; otherwise 0 */
};

/* What one look passes on to the next. Set `period`, and zero the rest. */
struct unlogged_search {
    struct unlogged_period period;
    uint64_t executed;   /* a hash of gtid_executed */
    int64_t still_since; /* when that last changed */
    int64_t next_ms;     /* of the next search for tables */
};

static inline bool unlogged_has_signs(const struct server *server)
{
    return server->gtids && !server->mariadb;
}

/* Fills in `now` and `purged` only. */
bool unlogged_read_purged(struct sql *sql, struct unlogged_signs *signs, struct error *error);
/* Fills in zeroed signs. It moves the period's start past the tables that it gives. */
bool unlogged_look(struct unlogged_search *search, struct sql *sql, struct unlogged_signs *signs, struct error *error);

/* Takes the first table off `rest`, which starts as the signs' `tables`. */
bool unlogged_next_table(struct slice *rest, struct unlogged_table *table);

/* Brings `signs` up to date with `later`, which it frees. */
void unlogged_merge(struct unlogged_signs *signs, struct unlogged_signs *later);
/* Leaves the signs zeroed. */
void unlogged_free(struct unlogged_signs *signs);
