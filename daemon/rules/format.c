#include "rules/format.h"

#include <unistr.h>

#include "base/encode.h"
#include "base/per_row.h"
#include "model/tuple.h"

/* Pickle's protocol 3 is the first with bytes. */
void format_begin(struct buf *out, enum encoding encoding)
{
    if (encoding == ENCODING_PICKLE)
        buf_add_text(out, "\x80\x03");
}

void format_end(struct buf *out, enum encoding encoding)
{
    if (encoding == ENCODING_PICKLE)
        buf_add_char(out, '.');
}

static void add_between(struct buf *out, const char *before, struct slice text, const char *after)
{
    buf_add_text(out, before);
    buf_add_slice(out, text);
    buf_add_text(out, after);
}

static void add_count(struct buf *out, const char *before, size_t count, const char *after)
{
    char digits[MAX_DIGITS];
    add_between(out, before, (struct slice){digits, (size_t)(put_digits(digits, count) - digits)}, after);
}

static void add_string(struct buf *out, enum encoding encoding, struct slice bytes, bool is_binary)
{
    if (encoding == ENCODING_PHP) {
        add_count(out, "s:", bytes.size, ":");
        add_between(out, "\"", bytes, "\";");
        return;
    }
    is_binary = is_binary || (!slice_is_ascii(bytes) && u8_check((const uint8_t *)bytes.data, bytes.size));
    buf_add_char(out, is_binary ? 'B' : 'X');
    buf_add_le(out, bytes.size, 4);
    buf_add_slice(out, bytes);
}

void format_text(struct buf *out, enum encoding encoding, struct slice bytes)
{
    if (encoding == ENCODING_TEXT)
        buf_add_slice(out, bytes);
    else
        add_string(out, encoding, bytes, false);
}

/* PHP has no integer from 2^63 on, and its database drivers give a string. */
static bool fits_php(struct slice digits)
{
    return digits.data[0] == '-' || slice_compare(digits, slice_of("9223372036854775807")) <= 0;
}

static void add_value(struct buf *out, enum encoding encoding, const struct column *column, const struct value *value)
{
    bool php = encoding == ENCODING_PHP;
    if (encoding == ENCODING_TEXT)
        value_add_json(out, column, value);
    else if (value->state == VALUE_NULL)
        buf_add_text(out, php ? "N;" : "N");
    else if (column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE)
        add_between(out, php ? "d:" : "F", value->text, php ? ";" : "\n");
    else if (column_is_number(column) && (!php || fits_php(value->text)))
        add_between(out, php ? "i:" : "L", value->text, php ? ";" : "\n");
    else
        add_string(out, encoding, value->text, column->kind == COLUMN_BINARY);
}

void format_scalar(struct buf *out, enum encoding encoding, const struct column *column, const struct value *value)
{
    if (encoding == ENCODING_TEXT)
        buf_add_slice(out, value->text);
    else
        add_value(out, encoding, column, value);
}

static void add_hash(struct buf *out, const struct table *table, const struct column_list *columns,
                     const struct value *row)
{
    for (const unsigned *c = columns->at; c < columns->at + columns->count; c++) {
        if (row[*c].state == VALUE_KNOWN) {
            tuple_add(out, slice_of(table->columns[*c].name));
            tuple_add(out, row[*c].text);
        }
    }
}

PER_ROW OUT_OF_LINE void format_row(struct buf *out, enum encoding encoding, const struct table *table,
                                    const struct column_list *columns, const struct value *row)
{
    if (encoding == ENCODING_HASH) {
        add_hash(out, table, columns, row);
        return;
    }
    if (encoding == ENCODING_PHP)
        add_count(out, "a:", columns->count, ":{");
    else
        buf_add_text(out, encoding == ENCODING_PICKLE ? "}(" : "{");
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &table->columns[columns->at[i]];
        if (encoding == ENCODING_TEXT) {
            buf_add_text(out, i ? "," : "");
            encode_json(out, slice_of(column->name));
            buf_add_char(out, ':');
        } else {
            add_string(out, encoding, slice_of(column->name), false);
        }
        add_value(out, encoding, column, &row[columns->at[i]]);
    }
    buf_add_char(out, encoding == ENCODING_PICKLE ? 'u' : '}');
}

void format_next(struct buf *items, enum encoding encoding, size_t index)
{
    if (encoding == ENCODING_PHP)
        add_count(items, "i:", index, ";");
    else if (encoding == ENCODING_TEXT && index > 0)
        buf_add_char(items, ',');
}

void format_list(struct buf *out, enum encoding encoding, struct slice items, size_t count)
{
    if (encoding == ENCODING_PHP)
        add_count(out, "a:", count, ":{");
    else
        buf_add_text(out, encoding == ENCODING_PICKLE ? "](" : "[");
    buf_add_slice(out, items);
    buf_add_text(out, encoding == ENCODING_PHP ? "}" : encoding == ENCODING_PICKLE ? "e" : "]");
}
