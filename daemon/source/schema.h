/* Table definitions, from information_schema. */
#pragma once

#include "model/table.h"
#include "source/charsets.h"

#define SCHEMA_ABSENT "does not exist"
#define SCHEMA_VERSIONED_BY_ID                                                                                         \
    "is system-versioned by transaction id, so MariaDB logs its changes as statements, and some not at all"

/* Visits every base table that the user may see. It may miss one whose CREATE is in the binlog, but not yet over. */
bool schema_list_tables(struct sql *sql, void (*visit)(void *context, const char *database, const char *name),
                        void *context, struct error *error);

enum table_kind {
    TABLE_NONE, /* no base table that the user may see */
    TABLE_ORDINARY,
    TABLE_MERGE, /* or one so broken that the server cannot name its engine */
    TABLE_MEMORY,
    TABLE_VERSIONED_BY_ID,
};

/* Like schema_load(), this first waits for any DDL on the table that is already in the binlog. */
bool schema_find_kind(struct sql *sql, const char *database, const char *name, enum table_kind *kind,
                      struct error *error);

/*
 * Reads a definition, after waiting for any DDL on the table that is already in the binlog. `*table` is NULL if there
 * is no such table; `*why_not` then says why, as the end of a sentence.
 */
bool schema_load(struct sql *sql, struct charsets *charsets, const char *database, const char *name,
                 struct table **table, const char **why_not, struct error *error);
