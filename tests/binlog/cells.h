/* Cells encoded by their formats' definitions, and a way to decode one as the only column of a table. */
#pragma once

#include "binlog/fixture.h"

static const struct sample {
    const char *type;  /* as information_schema prints it */
    const char *wire;  /* the table map's type byte, then its metadata */
    const char *image; /* with its length, if it has one */
    const char *text;  /* NULL if it is malformed */
} SAMPLES[] = {
    /* DECIMAL */
    {"decimal(14,4)", "f6 0e04", "81 0dfb38d2 04d2", "1234567890.1234"},
    {"decimal(14,4)", "f6 0e04", "7e f204c72d fb2d", "-1234567890.1234"},
    {"decimal(4,2)", "f6 0402", "7c f8", "-3.07"},
    {"decimal(18,9)", "f6 1209", "7fffffff fffffffb", "-0.000000004"},
    {"decimal(20,0)", "f6 1400", "80 00000000 00000005", "5"},
    {"decimal(40,20)", "f6 2814", "8a 00000000 00000001 00000000 00000000 0a",
     "10000000000000000001.00000000000000000010"},
    {"decimal(4,2)", "f6 0402", "80 00", "0.00"},
    {"decimal(2,2)", "f6 0202", "7a", "-0.05"},
    {"decimal(4,2)", "f6 0402", "7f ff", "0.00"},
    {"decimal(5,2) unsigned zerofill", "f6 0502", "8003 07", "003.07"},
    /* Dates and times: the 5.6 forms, then the older ones */
    {"time(1)", "13 01", "7fffff ce", "-00:00:00.5"},
    {"time(4)", "13 04", "7ffff8 ffe7", "-00:00:07.0025"},
    {"time(6)", "13 06", "4bafffffffff", "-837:00:00.000001"},
    {"time", "13 00", "4b9105", "-838:59:59"},
    {"time(2)", "13 02", "7fffff 00", "-00:00:01.00"},
    {"time(3)", "13 03", "80c8b8 1ed2", "12:34:56.789"},
    {"datetime(6)", "12 06", "8000000000 000000", "0000-00-00 00:00:00.000000"},
    {"datetime(3)", "12 03", "98850a5145 04e2", "1931-05-05 05:05:05.125"},
    {"datetime(6)", "12 06", "fef3ff7efb 0f423f", "9999-12-31 23:59:59.999999"},
    {"timestamp", "11 00", "00000000", "0000-00-00 00:00:00"},
    {"timestamp(1)", "11 01", "665a6480 32", "2024-06-01 00:00:00.5"},
    {"timestamp", "11 00", "ffffffff", "2106-02-07 06:28:15"},
    {"date", "0a", "0fd00f", "2024-00-15"},
    {"year", "0d", "00", "0"},
    {"year", "0d", "ff", "2155"},
    {"time", "0b", "590a80", "-838:59:59"},
    {"datetime", "0c", "45ece7335f120000", "2020-01-02 03:04:05"},
    {"timestamp", "07", "81510100", "1970-01-02 00:00:01"},
    {"time(2)", "0b", "1200c32a", "-00:00:01.50"},
    {"datetime(3)", "0c", "0042090a66c32e", "2020-01-02 03:04:05.678"},
    {"timestamp(3)", "07", "00015181 02a6", "1970-01-02 00:00:01.678"},
    /* JSON; the last is an array that holds itself */
    {"json", "f5 04", "00000000", "null"},
    {"json", "f5 04", "02000000 04 02", "false"},
    {"json", "f5 04", "03000000 05 feff", "-2"},
    {"json", "f5 04", "09000000 09 0000000000000080", "-9223372036854775808"},
    {"json", "f5 04", "09000000 0a ffffffffffffffff", "18446744073709551615"},
    {"json", "f5 04", "09000000 0b 000000000000f03f", "1.0"},
    {"json", "f5 04", "09000000 0b 408cb5781daf1544", "1e20"},
    {"json", "f5 04", "05000000 0c 03 'a' 22 0a", "\"a\\\"\\n\""},
    {"json", "f5 04", "05000000 02 0000 0400", "[]"},
    {"json", "f5 04", "20000000 00 0200 1f00 1200 0100 1300 0100 04 0200 00 1400 'f' 'o' 0100 0b00 0b00 0000 05 0100",
     "{\"f\": false, \"o\": {\"\": 1}}"},
    {"json", "f5 04", "0f000000 02 0200 0e00 07 0a00 06 ffff 90eefeff", "[-70000, 65535]"},
    {"json", "f5 04", "13000000 03 02000000 12000000 07 90eefeff 05 feffffff", "[-70000, -2]"},
    {"json", "f5 04", "15000000 01 01000000 14000000 13000000 0100 08 ffffffff 'u'", "{\"u\": 4294967295}"},
    {"json", "f5 04", "0b000000 0f 0b 08 0000000000000000", "\"00:00:00.000000\""},
    {"json", "f5 04", "0b000000 0f 0b 08 fcffff7cefffffff", "\"-01:02:03.000004\""},
    {"json", "f5 04", "0b000000 0f 0a 08 0000000000bab219", "\"2024-02-29\""},
    {"json", "f5 04", "08000000 0f f6 05 0503 80 00fa", "0.250"},
    {"json", "f5 04", "05000000 0f fc 02 cafe", "\"base64:type252:yv4=\""},
    {"json", "f5 04", "02000000 04 03", NULL},
    {"json", "f5 04", "02000000 0d 00", NULL},
    {"json", "f5 04", "05000000 0c 05 'abc'", NULL},
    {"json", "f5 04", "09000000 0b 000000000000f07f", NULL},
    {"json", "f5 04", "08000000 02 0100 0700 0c 0700", NULL},
    {"json", "f5 04", "08000000 02 0100 0700 02 0000", NULL},
    /* The rest */
    {"mediumint unsigned", "09", "000080", "8388608"},
    {"mediumint", "09", "000080", "-8388608"},
    {"bigint", "08", "0000000000000080", "-9223372036854775808"},
    {"bit(9)", "10 0101", "0102", "258"},
    {"float", "04 04", "cdcccc3d", "0.1"},
    {"double", "05 08", "00000000000004c0", "-2.5"},
    {"char(100)", "fe ee90", "0400 f09f9880", "😀"},
    {"varchar(63)", "0f fc00", "02 'ab'", "ab"},
    {"varchar(64)", "0f 0001", "0200 'ab'", "ab"},
    {"enum('lo','hi')", "fe f701", "00", ""},
    {"enum('lo','hi')", "fe f701", "02", "hi"},
    {"enum('lo','hi')", "fe f701", "03", NULL},
    {"set('a','b','c')", "fe f801", "05", "a,c"},
    {"set('a','b','c')", "fe f801", "09", NULL},
    {"uuid", "fe fe10", "09 0a1b2c3d4e5f11ee8a", "0a1b2c3d-4e5f-11ee-8a00-000000000000"},
    {"inet4", "fe fe04", "03 c00002", "192.0.2.0"},
    {"inet6", "fe fe10", "04 20010db8", "2001:db8::"},
    {"inet6", "fe fe10", "10 00000000000000000000ffffc0000201", "::ffff:192.0.2.1"},
    {"text", "8c 02", "0200 00 'x'", "x"},
    {"text", "8c 02", "0e00 81 10 789c4b4c4a44810033d80619", "abababababababab"},
    {"text", "8c 02", "0e00 81 11 789c4b4c4a44810033d80619", NULL},
};

/* The bodies of a sample's table map and rows event. */
static inline void add_sample(const struct sample *sample, struct buf *map, struct buf *rows)
{
    struct buf wire = {0};
    add_bytes(&wire, sample->wire);
    add_bytes(map, "2c0100000000 0100 04 'shop' 00 01 't' 00 01");
    buf_add_char(map, buf_text(&wire)[0]);
    buf_add_le(map, wire.size - 1, 1);
    buf_add_slice(map, slice_after(buf_slice(&wire), 1));
    add_bytes(map, "01  04 02 01 'c'");
    add_bytes(rows, "2c0100000000 0100 0200 01 01 00");
    add_bytes(rows, sample->image);
    buf_free(&wire);
}

static inline bool lies_within(struct slice part, struct slice whole)
{
    return part.size == 0 || (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

/* Appends the text of each row. Returns false if the events are refused or a value is not known. */
static inline bool decode_rows(const char *type, struct slice map_body, struct slice rows_body, struct buf *out)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    struct charset *charset = charset_new("utf8mb4");
    struct table *table = table_new("shop", "t");
    const struct column *column = table_add_column(table, "c", type, charset);
    struct table_map map;
    struct layout layout = {0};
    struct rows rows;
    struct buf scratch = {0};
    struct error error;
    bool known = table_map_parse(&map, map_body) && layout_build(&layout, &map, table, &error) &&
                 rows_parse(&rows, &(struct event){EVENT_WRITE, .body = rows_body}) &&
                 rows_open(&rows, &layout, inflater, &scratch);
    for (struct cell cell; known && rows_next(&rows, &layout, NULL, &cell);) {
        assert_true(lies_within(cell.bytes, rows_body));
        struct value value = cell_decode(&cell, layout.cells, column, &scratch, inflater);
        known = value.state != VALUE_UNKNOWN;
        buf_add_slice(out, value.text);
    }
    buf_free(&scratch);
    layout_free(&layout);
    table_release(table);
    charset_free(charset);
    libdeflate_free_decompressor(inflater);
    return known && !rows.images.failed;
}
