/*
 * TRUNCATE of a MERGE table empties the tables under it, and the binlog names none of them. So the server is asked for
 * the truncated table's engine. That answer is about the present, and is withdrawn if a statement that was logged
 * before it redefines the table.
 */
#pragma once

#include "catalog/catalog.h"

/* For a TRUNCATE that ends at `at`. Returns whether the catalog needs a refresh. */
bool merges_note_truncate(struct catalog *catalog, struct slice database, struct slice name, struct binlog_offset at);
/* The same, for other DDL. An empty name stands for the whole database. */
bool merges_note_ddl(struct catalog *catalog, struct slice database, struct slice name, struct binlog_offset at);
/* Invalidates the MyISAM tables, unless the server shows that no truncated table is a MERGE table. */
bool merges_resolve(struct catalog *catalog, struct sql *sql, struct error *error);
/* Whether a start from `at` could miss that the table was emptied. */
bool merges_are_open(const struct catalog *catalog, const struct watched *watched, struct binlog_offset at);
void merges_forget(struct catalog *catalog);
