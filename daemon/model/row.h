/*
 * A row is an array of values, one for each column of its table. The binlog and SELECT both produce the same text for a
 * value (docs/rules.md lists it), which is why a streamed row and a prefilled one give the same bytes.
 */
#pragma once

#include "base/buf.h"
#include "model/table.h"

enum value_state {
    VALUE_UNKNOWN, /* left out of the row image, or not decodable */
    VALUE_NULL,
    VALUE_KNOWN,
};

struct value {
    struct slice text; /* raw bytes for a binary column, else UTF-8 */
    enum value_state state;
};

/* Values with the memory behind their text, reused from row to row. A zeroed struct is empty. */
struct row {
    struct value *values;
    struct buf *scratch; /* one for each value */
    size_t capacity;
};

void row_reserve(struct row *row, size_t columns);
void row_free(struct row *row);

/* Appends a NULL or known value as JSON. */
void value_add_json(struct buf *out, const struct column *column, const struct value *value);

/* Whether the column's text is a JSON number. */
bool column_is_number(const struct column *column);
