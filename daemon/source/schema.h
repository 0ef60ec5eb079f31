/* Table definitions, from information_schema. */
#pragma once

#include "row/table.h"
#include "source/charsets.h"

#define SCHEMA_ABSENT "does not exist"

/* Visits every base table that the user may see. */
bool schema_list_tables(struct sql *sql, void (*visit)(void *context, const char *database, const char *name),
                        void *context, struct error *error);

/* `*may_be` is false only if the user can see the table, and it has another engine. */
bool schema_may_be_merge(struct sql *sql, const char *database, const char *name, bool *may_be, struct error *error);

/*
 * Reads a definition, after waiting for any DDL on the table that is already in the binlog. `*table` is NULL if there
 * is no such table; `*why_not` then says why, as the end of a sentence.
 */
bool schema_load(struct sql *sql, struct charsets *charsets, const char *database, const char *name,
                 struct table **table, const char **why_not, struct error *error);
