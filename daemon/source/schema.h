/* Table definitions, from information_schema. */
#pragma once

#include "model/table.h"
#include "source/charsets.h"

/* Why a name gives no table whose rows the binlog shows. */
enum no_table {
    NO_TABLE_NONE, /* there is one */
    NO_TABLE_ABSENT,
    NO_TABLE_BAD_NAME,
    NO_TABLE_VIEW,
    NO_TABLE_REMOTE,
    NO_TABLE_VERSIONED_BY_ID,
    NO_TABLE_UNREADABLE,
    NO_TABLE_LOCKED,
};

/* The end of a sentence that starts with the table's name, such as "does not exist". */
const char *no_table_text(enum no_table why_not);

/* Visits every base table that the user may see. It may miss one whose CREATE is in the binlog, but not yet over. */
bool schema_list_tables(struct sql *sql, void (*visit)(void *context, const char *database, const char *name),
                        void *context, struct error *error);

enum table_kind {
    TABLE_NONE, /* no base table that the user may see */
    TABLE_ORDINARY,
    TABLE_MERGE, /* or one so broken that the server cannot name its engine */
    TABLE_MEMORY,
    TABLE_VERSIONED_BY_ID,
    TABLE_LOCKED, /* only after sql_wait_briefly(); its kind is unknown */
};

/* Like schema_load(), this first waits for any DDL on the table that is already in the binlog. */
bool schema_find_kind(struct sql *sql, const char *database, const char *name, enum table_kind *kind,
                      struct error *error);

/*
 * Reads a definition, after waiting for any DDL on the table that is already in the binlog. `*table` is NULL if there
 * is no such table; `*why_not` then says why.
 */
bool schema_load(struct sql *sql, struct charsets *charsets, const char *database, const char *name,
                 struct table **table, enum no_table *why_not, struct error *error);

/* Whether a lock, such as that of LOCK TABLES ... WRITE, keeps a SELECT off the table for a quarter of a second. */
bool schema_is_locked(struct sql *sql, const char *database, const char *name);
