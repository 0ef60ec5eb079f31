#include "model/row.h"

#include "base/alloc.h"
#include "base/encode.h"

void row_reserve(struct row *row, size_t columns)
{
    if (columns <= row->capacity)
        return;
    row_free(row);
    *row = (struct row){xcalloc(columns, sizeof *row->values), xcalloc(columns, sizeof *row->scratch), columns};
}

void row_free(struct row *row)
{
    for (size_t i = 0; i < row->capacity; i++)
        buf_free(&row->scratch[i]);
    free(row->values);
    free(row->scratch);
    *row = (struct row){0};
}

bool column_is_number(const struct column *column)
{
    return column->kind >= COLUMN_INTEGER && column->kind <= COLUMN_DOUBLE;
}

void value_add_json(struct buf *out, const struct column *column, const struct value *value)
{
    if (value->state == VALUE_NULL) {
        buf_add_text(out, "null");
    } else if (column_is_number(column) || column->kind == COLUMN_JSON) {
        buf_add_slice(out, value->text);
    } else if (column->kind == COLUMN_BINARY) {
        buf_add_char(out, '"');
        encode_base64(out, value->text);
        buf_add_char(out, '"');
    } else {
        encode_json(out, value->text);
    }
}
