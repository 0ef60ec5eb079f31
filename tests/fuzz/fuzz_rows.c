/*
 * Table maps, row images and cells. The parts are a table, a table map's body, an event type and a rows event's body.
 * The table is a line for each column: a digit that picks its character set, then its type.
 */
#include <libdeflate.h>

#include "binlog/rows.h"
#include "fuzz/fuzz.h"
#include "rules/format.h"

enum { MAX_COLUMNS = 32, HIDDEN_COLUMNS = 2 };

static struct libdeflate_decompressor *inflater;
static struct charset *charsets[6];

/* The last character set has a table, with a character of each size. */
static void set_up(void)
{
    static const char *const names[COUNT(charsets)] = {"utf8mb4", "utf8mb3", "ucs2", "utf16", "utf32", "gb18030"};
    static const char *const characters[] = {"a", "\x80", "\x81\x40", "\x8F\xA1\xA1", "\x81\x30\x81\x30"};
    inflater = libdeflate_alloc_decompressor();
    for (size_t i = 0; i < COUNT(charsets); i++)
        charsets[i] = charset_new(names[i]);
    for (size_t i = 0; i < COUNT(characters); i++)
        charset_define(charsets[COUNT(charsets) - 1], slice_of(characters[i]), slice_of(i ? "é" : "a"));
}

static struct table *read_table(char *lines)
{
    struct table *table = table_new("shop", "t");
    table->hidden_count = HIDDEN_COLUMNS;
    for (char *line; table->column_count < MAX_COLUMNS && (line = strtok_r(NULL, "\n", &lines));) {
        struct column *column = table_add_column(table, "c", line + 1, charsets[(uint8_t)*line % COUNT(charsets)]);
        if (column->kind != COLUMN_TEXT && column->kind != COLUMN_ENUM && column->kind != COLUMN_SET)
            column->charset = NULL;
    }
    return table;
}

static void check_image(const struct table *table, const struct layout *layout, const struct cell *cells)
{
    struct row row = {0};
    struct column_list known = {0};
    struct buf out = {0};
    row_reserve(&row, table->column_count);
    for (unsigned i = 0; i < table->column_count; i++) {
        row.values[i] = cell_decode(&cells[i], &layout->cells[i], &table->columns[i], &row.scratch[i], inflater);
        cell_marks_history(&cells[i]);
        if (row.values[i].state != VALUE_UNKNOWN)
            column_list_add(&known, i);
    }
    format_row(&out, ENCODING_TEXT, table, &known, row.values);
    REQUIRE(is_json(buf_slice(&out)));
    format_row(&out, ENCODING_PHP, table, &known, row.values);
    format_row(&out, ENCODING_PICKLE, table, &known, row.values);
    buf_free(&out);
    free(known.at);
    row_free(&row);
}

static void check_rows(const struct table *table, const struct layout *layout, const struct event *event)
{
    struct cell before[MAX_COLUMNS + HIDDEN_COLUMNS], after[MAX_COLUMNS + HIDDEN_COLUMNS];
    struct rows rows;
    struct buf scratch = {0};
    bool open = rows_is_event(event->type) && rows_parse(&rows, event) && rows_open(&rows, layout, inflater, &scratch);
    for (int left = 8; open && left > 0 && rows_next(&rows, layout, before, after); left--) {
        if (rows.kind != ROWS_INSERT)
            check_image(table, layout, before);
        if (rows.kind != ROWS_DELETE)
            check_image(table, layout, after);
    }
    buf_free(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!inflater)
        set_up();
    struct parts parts = parts_of(data, size);
    struct table *table = read_table(parts_next_text(&parts));
    struct table_map map;
    struct layout layout = {0};
    struct error error;
    if (table->column_count > 0 && table_map_parse(&map, parts_next(&parts)) &&
        layout_build(&layout, &map, table, &error)) {
        uint8_t type = (uint8_t)*parts_next_text(&parts);
        check_rows(table, &layout, &(struct event){type, .body = parts_next(&parts)});
    }
    layout_free(&layout);
    table_release(table);
    parts_free(&parts);
    return 0;
}
