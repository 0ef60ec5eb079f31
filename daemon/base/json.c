#include "base/json.h"

#include <unistr.h>

#include "base/encode.h"
#include "base/printable.h"

static void add_escape(struct buf *out, ucs4_t code)
{
    if (code > 0xFFFF)
        buf_printf(out, "\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
    else
        buf_printf(out, "\\u%04x", code);
}

void json_add_string(struct buf *out, struct slice bytes)
{
    buf_add_char(out, '"');
    for (size_t size; bytes.size > 0; bytes = slice_after(bytes, size)) {
        size = printable_size(bytes);
        if (bytes.data[0] == '"' || bytes.data[0] == '\\')
            buf_add_char(out, '\\');
        buf_add(out, bytes.data, size);
        if (size == 0) {
            ucs4_t code;
            int read = u8_mbtoucr(&code, (const uint8_t *)bytes.data, bytes.size);
            add_escape(out, read > 0 ? code : 0xFFFD);
            size = read > 0 ? (size_t)read : 1;
        }
    }
    buf_add_char(out, '"');
}

void json_add_base64(struct buf *out, struct slice bytes)
{
    buf_add_char(out, '"');
    encode_base64(out, bytes);
    buf_add_char(out, '"');
}

void json_name(struct buf *out, const char *name)
{
    if (out->size > 0 && !strchr("{[\n", out->data[out->size - 1]))
        buf_add_char(out, ',');
    if (name) {
        json_add_string(out, slice_of(name));
        buf_add_char(out, ':');
    }
}

static void add_literal(struct buf *out, const char *name, const char *literal)
{
    json_name(out, name);
    buf_add_text(out, literal);
}

void json_begin_object(struct buf *out, const char *name)
{
    add_literal(out, name, "{");
}

void json_end_object(struct buf *out)
{
    buf_add_char(out, '}');
}

void json_begin_array(struct buf *out, const char *name)
{
    add_literal(out, name, "[");
}

void json_end_array(struct buf *out)
{
    buf_add_char(out, ']');
}

void json_flag(struct buf *out, const char *name, bool value)
{
    add_literal(out, name, value ? "true" : "false");
}

void json_number(struct buf *out, const char *name, uint64_t value)
{
    json_name(out, name);
    buf_add_uint(out, value);
}

void json_seconds(struct buf *out, const char *name, int64_t ms)
{
    json_name(out, name);
    buf_printf(out, "%.3f", (double)ms / 1000);
}

void json_text(struct buf *out, const char *name, const char *text)
{
    if (text)
        json_bytes(out, name, slice_of(text));
    else
        add_literal(out, name, "null");
}

void json_bytes(struct buf *out, const char *name, struct slice bytes)
{
    json_name(out, name);
    json_add_string(out, bytes);
    if (name && bytes.size > 0 && u8_check((const uint8_t *)bytes.data, bytes.size)) {
        buf_printf(out, ",\"%s_base64\":", name);
        json_add_base64(out, bytes);
    }
}
