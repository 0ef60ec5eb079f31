/* The settings by which a server leaves a table's changes out of its binlog. Each check names the setting to change. */
#pragma once

#include "source/server.h"

/* binlog_do_db and binlog_ignore_db, and a replica's replicate_* filters. `*filters_ddl` is set if it has the former.
 */
bool filters_check(struct sql *sql, const struct server *server, const struct table_name *tables, size_t count,
                   bool *filters_ddl, struct error *error);
