/* TRUNCATE of a MERGE table empties the tables under it, and the binlog names none of them. */
#pragma once

#include "engine/catalog/catalog.h"

/* Makes stale the tables that it could have emptied. Returns whether there are any, and so a refresh is needed. */
bool merges_note_truncate(struct catalog *catalog, struct slice database, struct slice name);
/* Distrusts those tables, unless the server shows that no truncated table is a MERGE table. */
bool merges_resolve(struct catalog *catalog, struct sql *sql, struct error *error);
void merges_forget(struct catalog *catalog);
