/* Columns with values that a server could give, for the targets that need a row but do not decode one. */
#pragma once

#include <unistr.h>

#include "binlog/cells.h"
#include "fuzz/fuzz.h"
#include "model/real.h"

static inline void add_text_column(struct table *table, const char *name, const char *collation)
{
    table_add_column(table, name, "varchar(99)", NULL)->collation = xstrdup(collation);
}

/* The first byte of `part` picks the type, and for most types the rest is the value. Returns that value's text. */
static inline struct slice add_sample_column(struct table *table, const char *name, struct slice part, struct buf *text)
{
    static const char *const collations[] = {"utf8mb4_bin",        "utf8mb4_0900_bin",  "utf8mb4_general_ci",
                                             "utf8mb4_0900_ai_ci", "latin1_swedish_ci", "utf8mb4_turkish_ci"};
    struct cursor in = cursor_over(part);
    uint64_t pick = cursor_le(&in, 1);
    struct slice rest = cursor_rest(&in);
    uint64_t bits = 0;
    double real;
    memcpy(&bits, rest.data, rest.size < sizeof bits ? rest.size : sizeof bits);
    memcpy(&real, &bits, sizeof real);
    const struct sample *sample = &SAMPLES[pick % 128 % COUNT(SAMPLES)];
    if (pick == 'i') {
        table_add_column(table, name, "bigint", NULL);
        buf_add_int(text, (int64_t)bits);
    } else if (pick == 'u') {
        table_add_column(table, name, "bigint unsigned", NULL);
        buf_add_uint(text, bits);
    } else if (pick == 'd' && real_add_double(text, real)) {
        table_add_column(table, name, "double", NULL);
    } else if (pick >= 128 && sample->text) {
        table_add_column(table, name, sample->type, NULL);
        buf_add_text(text, sample->text);
    } else {
        if (pick == 'b' || u8_check((const uint8_t *)rest.data, rest.size))
            table_add_column(table, name, "blob", NULL);
        else
            add_text_column(table, name, collations[pick % COUNT(collations)]);
        buf_add_slice(text, rest);
    }
    return buf_slice(text);
}
