/* Dates and times, appended as SELECT prints them in UTC. */
#pragma once

#include "base/buf.h"
#include "binlog/table_map.h"

/* A cell of any DATE, TIME, DATETIME or TIMESTAMP layout. */
void temporal_add_cell(struct buf *out, const struct cell_layout *layout, struct slice bytes);

/* The 64-bit form that JSON documents hold: the fields of a 5.6 cell above 24 bits of microseconds. */
void temporal_add_packed(struct buf *out, enum column_kind kind, int64_t packed, unsigned digits);
