/* Has MariaDB compute a row's generated columns from its other values. No row is read, so it may be long gone. */
#pragma once

#include "model/row.h"
#include "source/sql.h"

/* Fills in the generated ones among `columns`. Fails with ERROR_CONFIG if `row` lacks what they are made from. */
bool compute_columns(struct sql *sql, const struct table *table, const struct column_list *columns, struct row *row,
                     struct error *error);
