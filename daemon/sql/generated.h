/*
 * What a generated column is made from. MariaDB 11.8 leaves generated columns out of the row images of an UPDATE or a
 * DELETE, whatever binlog_row_image says, so their values have to be computed from the image's other columns.
 */
#pragma once

#include "model/table.h"

/*
 * Call once the table has all its columns, with the `expression` of each generated one. It sets their `inputs` and
 * `is_volatile`, and drops an expression that might give another value in stoker's session than the one the server
 * stored.
 */
void generated_find_inputs(struct table *table);

/* For a virtual column's `is_zoned`, which must have been set for the columns before it. */
bool generated_is_zoned(const struct table *table, const struct column *column, const char *expression);

/* Adds the ordinary columns that `columns` are or are made from. Returns false if one of them cannot be computed. */
bool generated_list_sources(const struct table *table, const struct column_list *columns, struct column_list *sources);

/* Fails if one of the columns can change with no write. */
bool generated_check_stable(const struct table *table, const struct column_list *columns, struct error *error);
