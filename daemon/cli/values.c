#include "cli/values.h"

#include <unistr.h>

#include "base/json.h"
#include "base/printable.h"
#include "model/member.h"
#include "model/tuple.h"

typedef void add_fn(struct buf *out, struct slice bytes);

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

static bool is_utf8(enum encoding encoding, struct slice value)
{
    if (!is_tuple(encoding))
        return value.size == 0 || !u8_check((const uint8_t *)value.data, value.size);
    for (struct slice text; tuple_next(&value, &text);)
        if (!is_utf8(ENCODING_TEXT, text))
            return false;
    return true;
}

void json_cached_value(struct buf *out, const char *name, enum encoding encoding, struct slice value)
{
    json_name(out, name);
    add_shaped(out, encoding, value, json_add_string, json_add_string);
    if (is_utf8(encoding, value))
        return;
    buf_printf(out, ",\"%s_base64\":", name);
    add_shaped(out, encoding, value, json_add_string, json_add_base64);
}

void json_cache_key(struct buf *out, struct slice key)
{
    struct member member = member_split(key);
    json_bytes(out, "key", member.key);
    if (member.structure)
        json_bytes(out, "member", member.name);
}
