#pragma once

#include "model/table.h"

/*
 * Adds the cascading foreign keys in the text of SHOW CREATE TABLE to a table that has its columns. MariaDB hides them
 * in information_schema from a user who can only SELECT.
 */
void foreign_keys_parse(struct table *table, struct slice create_statement);
