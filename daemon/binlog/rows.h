/* A rows event: which columns its images hold, then the images. An update has two a row, before and after. */
#pragma once

#include "base/cursor.h"
#include "binlog/cell.h"
#include "binlog/event.h"

enum rows_kind { ROWS_INSERT, ROWS_UPDATE, ROWS_DELETE };

/* Borrows the event's bytes. */
struct rows {
    uint64_t table_id;
    enum rows_kind kind;
    bool compressed, json_diffs;
    bool ends_statement; /* the table maps lapse after this event */
    bool too_large;      /* its rows cannot be read */
    size_t column_count;
    struct slice present[2]; /* bitmaps, for the first image of a row and the second */
    size_t present_count[2];
    struct cursor images;
};

bool rows_is_event(unsigned event_type);

/* Reads the header only, which is all that a skipped table costs. */
bool rows_parse(struct rows *rows, const struct event *event);

/* Call before the first row. A compressed event's images go to `scratch`. Returns false if they are too large, or
 * cannot fit `layout`. */
bool rows_open(struct rows *rows, const struct layout *layout, struct libdeflate_decompressor *inflater,
               struct buf *scratch);

/*
 * Finds the cells of the next row, in `before`, `after` or both, as `kind` says; each has room for the layout's cells.
 * Returns false after the last row, or with `images.failed` set if the row does not fit the layout.
 */
bool rows_next(struct rows *rows, const struct layout *layout, struct cell *before, struct cell *after);
