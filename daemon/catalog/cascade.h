/* Most servers leave out of the binlog the rows that a foreign key changes. This works out whom such changes reach. */
#pragma once

#include "catalog/catalog.h"

/* Sets the parent's `paths` from the definitions and plans now in the catalog. */
void cascade_trace(const struct catalog *catalog, struct watched *parent);
void cascade_clear(struct watched *parent);
