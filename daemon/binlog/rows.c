#include "binlog/rows.h"

enum { FLAG_STATEMENT_END = 1, OPTION_PARTIAL_JSON = 1 };

bool rows_is_event(unsigned type)
{
    return (type >= EVENT_WRITE && type <= EVENT_DELETE) || (type >= EVENT_WRITE_V1 && type <= EVENT_DELETE_V1) ||
           type == EVENT_PARTIAL_UPDATE || (type >= EVENT_COMPRESSED_WRITE_V1 && type <= EVENT_COMPRESSED_DELETE);
}

bool rows_parse(struct rows *rows, const struct event *event)
{
    unsigned type = event->type;
    rows->json_diffs = type == EVENT_PARTIAL_UPDATE;
    rows->compressed = type >= EVENT_COMPRESSED_WRITE_V1;
    if (rows->json_diffs)
        type = EVENT_UPDATE;
    else if (rows->compressed)
        type -= type >= EVENT_COMPRESSED_WRITE ? EVENT_COMPRESSED_WRITE - EVENT_WRITE
                                               : EVENT_COMPRESSED_WRITE_V1 - EVENT_WRITE_V1;
    bool has_extra = type >= EVENT_WRITE;
    rows->kind = (enum rows_kind)(type - (has_extra ? EVENT_WRITE : EVENT_WRITE_V1));

    struct cursor in = cursor_over(event->body);
    rows->table_id = cursor_le(&in, 6);
    rows->ends_statement = cursor_le(&in, 2) & FLAG_STATEMENT_END;
    if (has_extra)
        cursor_take(&in, cursor_le(&in, 2) - 2);
    rows->column_count = cursor_packed(&in);
    size_t bitmap_size = rows->column_count / 8 + (rows->column_count % 8 > 0);
    rows->present[0] = rows->present[1] = cursor_take(&in, bitmap_size);
    if (rows->kind == ROWS_UPDATE)
        rows->present[1] = cursor_take(&in, bitmap_size);
    rows->images = in;
    rows->too_large = event->too_large || (rows->compressed && inflate_is_too_large(cursor_rest(&in)));
    return !in.failed;
}

static bool bit(struct slice bitmap, size_t index)
{
    return index / 8 < bitmap.size && (uint8_t)bitmap.data[index / 8] >> index % 8 & 1;
}

static size_t count_bits(struct slice bitmap, size_t limit)
{
    size_t count = 0;
    for (size_t i = 0; i < limit; i++)
        count += bit(bitmap, i);
    return count;
}

bool rows_open(struct rows *rows, const struct layout *layout, struct libdeflate_decompressor *inflater,
               struct buf *scratch)
{
    if (rows->too_large)
        return false;
    if (rows->compressed) {
        if (!inflate_mariadb(inflater, cursor_rest(&rows->images), scratch))
            return false;
        rows->images = cursor_over(buf_slice(scratch));
    }
    if (rows->column_count != layout->count)
        return false;
    for (size_t i = 0; i < 2; i++)
        rows->present_count[i] = count_bits(rows->present[i], layout->count);
    return true;
}

/* `diffs` has a bit for each JSON column of the table, present or not. */
static void read_image(struct rows *rows, size_t image, const struct layout *layout, struct slice diffs,
                       struct cell *cells)
{
    struct cursor local = rows->images, *in = &local; /* which the compiler can keep in registers */
    struct slice present = rows->present[image], nulls = cursor_take(in, (rows->present_count[image] + 7) / 8);
    bool whole = rows->present_count[image] == layout->count;
    for (size_t i = 0, seen = 0, json = 0; i < layout->count; i++) {
        const struct cell_layout *cell = &layout->cells[i];
        bool is_diff = cell->type == WIRE_JSON && bit(diffs, json++);
        if (!whole && !bit(present, i)) {
            cells[i] = (struct cell){.state = CELL_ABSENT};
        } else if (bit(nulls, seen++)) {
            cells[i] = (struct cell){.state = CELL_NULL};
        } else {
            cells[i].bytes = cursor_take(in, cell->length_bytes ? cursor_le(in, cell->length_bytes) : cell->size);
            cells[i].state = is_diff ? CELL_JSON_DIFF : CELL_PRESENT;
        }
    }
    rows->images = local;
}

bool rows_next(struct rows *rows, const struct layout *layout, struct cell *before, struct cell *after)
{
    struct cursor *in = &rows->images;
    size_t left = cursor_left(in);
    struct slice diffs = {0};
    if (left == 0)
        return false;
    if (rows->kind != ROWS_INSERT)
        read_image(rows, 0, layout, diffs, before);
    if (rows->json_diffs && cursor_packed(in) & OPTION_PARTIAL_JSON)
        diffs = cursor_take(in, (layout->json_count + 7) / 8);
    if (rows->kind != ROWS_DELETE)
        read_image(rows, 1, layout, diffs, after);
    if (cursor_left(in) == left) /* rows of no columns would never end */
        in->failed = true;
    return !in->failed;
}
