/* One column of a row image, and its conversion to a value. */
#pragma once

#include "binlog/inflate.h"
#include "binlog/table_map.h"
#include "model/row.h"

enum cell_state {
    CELL_ABSENT, /* not in this image */
    CELL_NULL,
    CELL_PRESENT,
    CELL_JSON_DIFF, /* only the changes to a JSON document */
};

struct cell {
    struct slice bytes; /* without the length */
    enum cell_state state;
};

/* The value may borrow the cell's bytes or `scratch`. It is VALUE_UNKNOWN where the exact text is not certain. */
struct value cell_decode(const struct cell *cell, const struct cell_layout *layout, const struct column *column,
                         struct buf *scratch, struct libdeflate_decompressor *inflater);
/* Likewise for a CELL_JSON_DIFF, given the column's cell in the image before the update. */
struct value cell_apply_diff(const struct cell *old, const struct cell *diff, struct buf *scratch);

/* For the row-end cell of a system-versioned table: whether the row is history, which SELECT does not show. */
bool cell_marks_history(const struct cell *cell);
