#include "cli/printable.h"

#include <unictype.h>
#include <unistr.h>

#include "base/encode.h"
#include "model/member.h"
#include "model/tuple.h"

typedef void add_fn(struct buf *out, struct slice bytes);

/* Format characters can reorder or hide the text around them. */
size_t printable_size(struct slice bytes)
{
    ucs4_t code;
    int size = u8_mbtoucr(&code, (const uint8_t *)bytes.data, bytes.size);
    uint32_t hidden = UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;
    return size > 0 && !uc_is_general_category_withtable(code, hidden) ? (size_t)size : 0;
}

static void add_escaped(struct buf *out, struct slice bytes, const char *special)
{
    while (bytes.size > 0) {
        size_t size = printable_size(bytes);
        if (size == 0)
            buf_printf(out, "\\x%02x", (uint8_t)bytes.data[0]);
        else if (strchr(special, bytes.data[0]))
            buf_add_char(out, '\\');
        buf_add(out, bytes.data, size);
        bytes = slice_after(bytes, size ? size : 1);
    }
}

void printable_add(struct buf *out, struct slice bytes)
{
    add_escaped(out, bytes, "\\");
}

void printable_add_quoted(struct buf *out, struct slice bytes)
{
    buf_add_char(out, '"');
    add_escaped(out, bytes, "\\\"");
    buf_add_char(out, '"');
}

static bool is_tuple(enum encoding encoding)
{
    return encoding == ENCODING_HASH || encoding == ENCODING_LIST;
}

static void add_shaped(struct buf *out, enum encoding encoding, struct slice value, add_fn *add_name, add_fn *add_text)
{
    bool is_hash = encoding == ENCODING_HASH;
    if (!is_tuple(encoding)) {
        add_text(out, value);
        return;
    }
    buf_add_char(out, is_hash ? '{' : '[');
    struct slice text;
    for (size_t i = 0; tuple_next(&value, &text); i++) {
        if (i > 0)
            buf_add_char(out, is_hash && i % 2 ? ':' : ',');
        (is_hash && i % 2 == 0 ? add_name : add_text)(out, text);
    }
    buf_add_char(out, is_hash ? '}' : ']');
}

void printable_add_value(struct buf *out, enum encoding encoding, struct slice value)
{
    add_shaped(out, encoding, value, printable_add_quoted, is_tuple(encoding) ? printable_add_quoted : printable_add);
}

static void add_json_escape(struct buf *out, ucs4_t code)
{
    if (code > 0xFFFF)
        buf_printf(out, "\\u%04x\\u%04x", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
    else
        buf_printf(out, "\\u%04x", code);
}

void printable_json(struct buf *out, struct slice bytes)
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
            add_json_escape(out, read > 0 ? code : 0xFFFD);
            size = read > 0 ? (size_t)read : 1;
        }
    }
    buf_add_char(out, '"');
}

static void add_base64(struct buf *out, struct slice bytes)
{
    buf_add_char(out, '"');
    encode_base64(out, bytes);
    buf_add_char(out, '"');
}

static bool is_utf8(enum encoding encoding, struct slice value)
{
    if (!is_tuple(encoding))
        return value.size == 0 || !u8_check((const uint8_t *)value.data, value.size);
    for (struct slice text; tuple_next(&value, &text);)
        if (!is_utf8(ENCODING_TEXT, text))
            return false;
    return true;
}

void printable_json_value(struct buf *out, const char *name, enum encoding encoding, struct slice value)
{
    buf_printf(out, ",\"%s\":", name);
    add_shaped(out, encoding, value, printable_json, printable_json);
    if (is_utf8(encoding, value))
        return;
    buf_printf(out, ",\"%s_base64\":", name);
    add_shaped(out, encoding, value, printable_json, add_base64);
}

void printable_json_member(struct buf *out, const char *name, struct slice bytes)
{
    printable_json_value(out, name, ENCODING_TEXT, bytes);
}

void printable_json_key(struct buf *out, struct slice key)
{
    struct member member = member_split(key);
    printable_json_member(out, "key", member.key);
    if (member.structure)
        printable_json_member(out, "member", member.name);
}
