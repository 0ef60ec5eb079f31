#include "binlog/cell.h"

#include "base/cursor.h"
#include "base/encode.h"
#include "base/per_row.h"
#include "binlog/decimal.h"
#include "binlog/json.h"
#include "binlog/json_diff.h"
#include "binlog/temporal.h"
#include "model/real.h"

static bool add_real(struct buf *out, struct slice bytes)
{
    struct cursor in = cursor_over(bytes);
    union {
        uint64_t wide_bits;
        double wide;
        uint32_t narrow_bits;
        float narrow;
    } number;
    if (bytes.size == sizeof(double)) {
        number.wide_bits = cursor_le(&in, 8);
        return real_add_double(out, number.wide);
    }
    number.narrow_bits = (uint32_t)cursor_le(&in, 4);
    return real_add_float(out, number.narrow);
}

static bool add_label(struct buf *out, const struct column *column, uint64_t index)
{
    if (index >= column->label_count || !column->labels[index])
        return false;
    buf_add_text(out, column->labels[index]);
    return true;
}

static bool add_set(struct buf *out, const struct column *column, uint64_t members)
{
    for (uint64_t index = 0; members; index++, members >>= 1) {
        if (!(members & 1))
            continue;
        if (out->size > 0)
            buf_add_char(out, ',');
        /* The server families differ on the comma after an empty label. */
        if (!add_label(out, column, index) || (out->size == 0 && members > 1))
            return false;
    }
    return true;
}

/* Unlike inet_ntop(), MariaDB shortens even a single zero group. */
static void add_inet6(struct buf *out, const uint8_t *bytes)
{
    size_t gap = 8, gap_size = 0;
    for (size_t i = 0, run = 0; i < 8; i++) {
        run = bytes[2 * i] || bytes[2 * i + 1] ? 0 : run + 1;
        if (run > gap_size) {
            gap_size = run;
            gap = i + 1 - run;
        }
    }
    bool mapped = gap_size == 5 && bytes[10] == 0xFF && bytes[11] == 0xFF;
    if (gap == 0 && (gap_size == 6 || mapped)) {
        buf_printf(out, "::%s%u.%u.%u.%u", mapped ? "ffff:" : "", bytes[12], bytes[13], bytes[14], bytes[15]);
        return;
    }
    for (size_t i = 0; i < 8; i++) {
        if (i == gap) {
            buf_add_text(out, i == 0 ? "::" : ":");
            i += gap_size - 1;
        } else {
            buf_printf(out, "%x%s", bytes[2 * i] << 8 | bytes[2 * i + 1], i < 7 ? ":" : "");
        }
    }
}

/* The binlog drops the zero bytes that end a fixed-size binary value. */
static bool add_fixed_binary(struct buf *out, const struct column *column, struct slice bytes)
{
    uint8_t whole[256] = {0};
    if (bytes.size > column->bytes || column->bytes > sizeof whole)
        return false;
    memcpy(whole, bytes.data, bytes.size);
    if (column->kind == COLUMN_UUID)
        encode_uuid(out, (const char *)whole);
    else if (column->kind == COLUMN_INET4)
        buf_printf(out, "%u.%u.%u.%u", whole[0], whole[1], whole[2], whole[3]);
    else if (column->kind == COLUMN_INET6)
        add_inet6(out, whole);
    else
        buf_add(out, whole, column->bytes);
    return true;
}

static uint64_t year_of(const struct column *column, uint64_t stored)
{
    return column->width == 2 ? stored % 100 : stored ? stored + 1900 : 0;
}

static bool add_text(struct buf *out, struct slice bytes, const struct cell_layout *layout, const struct column *column)
{
    struct cursor in = cursor_over(bytes);
    switch (column->kind) {
    case COLUMN_INTEGER:
        if (column->is_unsigned)
            buf_add_uint(out, cursor_le(&in, bytes.size));
        else
            buf_add_int(out, cursor_signed(&in, bytes.size));
        return true;
    case COLUMN_BIT:
        buf_add_uint(out, cursor_be(&in, bytes.size));
        return true;
    case COLUMN_YEAR:
        buf_add_uint(out, year_of(column, cursor_le(&in, 1)));
        return true;
    case COLUMN_FLOAT:
    case COLUMN_DOUBLE:
        return add_real(out, bytes);
    case COLUMN_DECIMAL:
        return decimal_add_text(out, bytes, layout->precision, layout->scale, column->zerofill);
    case COLUMN_DATE:
    case COLUMN_TIME:
    case COLUMN_DATETIME:
    case COLUMN_TIMESTAMP:
        temporal_add_cell(out, layout, bytes);
        return true;
    case COLUMN_ENUM: {
        uint64_t number = cursor_le(&in, bytes.size);
        return number == 0 || add_label(out, column, number - 1);
    }
    case COLUMN_SET:
        return add_set(out, column, cursor_le(&in, bytes.size));
    case COLUMN_JSON:
        return json_add_text(out, bytes, column->bare_reals);
    case COLUMN_OTHER:
        return false;
    default:
        return add_fixed_binary(out, column, bytes);
    }
}

/* A compressed column starts with a flag byte, which is 0 if the rest is plain. */
static bool decode_compressed(struct slice *text, const struct column *column, struct buf *scratch,
                              struct libdeflate_decompressor *inflater)
{
    if (text->data[0] == 0) {
        *text = slice_after(*text, 1);
        return !column->charset || charset_to_utf8(column->charset, text, scratch);
    }
    if (!inflate_mariadb(inflater, *text, scratch))
        return false;
    struct buf converted = {0};
    *text = buf_slice(scratch);
    bool valid = !column->charset || charset_to_utf8(column->charset, text, &converted);
    if (converted.data) {
        buf_free(scratch);
        *scratch = converted;
    }
    return valid;
}

struct value cell_decode(const struct cell *cell, const struct cell_layout *layout, const struct column *column,
                         struct buf *scratch, struct libdeflate_decompressor *inflater)
{
    if (cell->state != CELL_PRESENT)
        return (struct value){.state = cell->state == CELL_NULL ? VALUE_NULL : VALUE_UNKNOWN};
    struct slice text = cell->bytes;
    bool known = true;
    if ((layout->type == WIRE_COMPRESSED_BLOB || layout->type == WIRE_COMPRESSED_VARCHAR) && text.size > 0) {
        known = decode_compressed(&text, column, scratch, inflater);
    } else if (column->kind == COLUMN_TEXT) {
        known = charset_to_utf8(column->charset, &text, scratch);
    } else if (column->kind != COLUMN_BINARY || column->bytes > text.size) {
        buf_reset(scratch);
        known = add_text(scratch, text, layout, column);
        text = buf_slice(scratch);
    }
    return (struct value){.text = {text.data, text.size}, .state = known ? VALUE_KNOWN : VALUE_UNKNOWN};
}

OUT_OF_LINE struct value cell_apply_diff(const struct cell *old, const struct cell *diff, struct buf *scratch)
{
    buf_reset(scratch);
    bool known = old->state == CELL_PRESENT && json_add_text(scratch, old->bytes, false) &&
                 json_diff_apply(scratch, diff->bytes);
    return (struct value){buf_slice(scratch), known ? VALUE_KNOWN : VALUE_UNKNOWN};
}

/* A current row ends at the last microsecond of the TIMESTAMP range: in 2038, or from MariaDB 11.5 in 2106. */
bool cell_marks_history(const struct cell *cell)
{
    struct cursor in = cursor_over(cell->bytes);
    if (cell->state != CELL_PRESENT)
        return false;
    if (cell->bytes.size == 8) /* versioned by transaction id */
        return cursor_le(&in, 8) != UINT64_MAX;
    uint64_t seconds = cursor_be(&in, 4);
    return (seconds != INT32_MAX && seconds != UINT32_MAX) || cursor_be(&in, 3) != 999999;
}
