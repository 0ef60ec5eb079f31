#pragma once

#include "model/table.h"

/* Fills in the kind, sizes and labels from the column's `type`, such as "int(10) unsigned" or "enum('a','b')". */
void column_type_parse(struct column *column);
