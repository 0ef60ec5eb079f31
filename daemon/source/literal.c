#include "source/literal.h"

#include <math.h>
#include <stdlib.h>
#include <unistr.h>

#include "model/row.h"
#include "source/sql.h"

static void add_hex(struct buf *query, const char *introducer, struct slice bytes)
{
    buf_printf(query, "%s X'", introducer);
    encode_hex(query, bytes);
    buf_add_char(query, '\'');
}

static void end_conversion(struct buf *query, const struct column *column)
{
    sql_format(query, " USING %I) COLLATE %I", charset_name(column->charset), column->collation);
}

static void add_converted(struct buf *query, const struct column *column, const char *introducer, struct slice bytes)
{
    buf_add_text(query, "CONVERT(");
    add_hex(query, introducer, bytes);
    end_conversion(query, column);
}

/* MySQL 8 would give a bare parameter the column's character set, and fail the statement for text that does not fit. */
void literal_add_parameter(struct buf *query, const struct column *column)
{
    buf_add_text(query, column->collation ? "CONVERT(CONVERT(? USING utf8mb4)" : "?");
    if (column->collation)
        end_conversion(query, column);
}

void literal_add_stored(struct buf *query, const struct column *column, struct slice bytes)
{
    add_converted(query, column, "_binary", bytes);
}

static bool holds_only(struct slice text, const char *allowed)
{
    return text.size > 0 && slice_span(text, allowed) == text.size;
}

/* The server compares a FLOAT as the double that it widens to, so 0.1 would match nothing. */
static bool add_number(struct buf *query, const struct column *column, struct slice text)
{
    if (!holds_only(text, "0123456789-+.e"))
        return false;
    size_t start = query->size;
    buf_add_slice(query, text);
    char *end;
    const char *written = buf_text(query) + start;
    double number = column->kind == COLUMN_FLOAT ? strtof(written, &end) : strtod(written, &end);
    if (*end || !isfinite(number))
        return false;
    if (column->kind == COLUMN_FLOAT || column->kind == COLUMN_DOUBLE) {
        query->size = start;
        buf_printf(query, "%.17e", number);
    }
    return true;
}

bool literal_add(struct buf *query, const struct column *column, struct slice text)
{
    if (column_is_number(column) || column->kind == COLUMN_DECIMAL)
        return add_number(query, column, text);
    if (column->kind == COLUMN_BINARY) {
        add_hex(query, "_binary", text);
        return true;
    }
    if (u8_check((const uint8_t *)text.data, text.size))
        return false;
    if (column->collation)
        add_converted(query, column, "_utf8mb4", text);
    else if (holds_only(text, "0123456789abcdef-:. "))
        buf_printf(query, "'%.*s'", SLICE_ARGS(text));
    else
        add_hex(query, "_utf8mb4", text);
    return true;
}
