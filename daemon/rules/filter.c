#include "rules/filter.h"

#include <ctype.h>
#include <unicase.h>

#include "base/alloc.h"
#include "base/checksum.h"
#include "base/encode.h"

enum { UUID_BYTES = 16, UUID_DIGITS = 32, UUID_SIZE = 36 };

static bool take_mark(struct slice *rest, char mark)
{
    *rest = slice_after(*rest, slice_span(*rest, " "));
    bool is_next = rest->size > 0 && rest->data[0] == mark;
    *rest = slice_after(*rest, is_next);
    return is_next;
}

/* An argument stands between single or double quotes, and has no escapes. */
static bool take_argument(struct slice *rest, char *argument)
{
    if (!take_mark(rest, '\'') && !take_mark(rest, '"'))
        return false;
    const char *end = memchr(rest->data, rest->data[-1], rest->size);
    if (!end || end - rest->data > FILTER_LONGEST_ARGUMENT)
        return false;
    size_t size = (size_t)(end - rest->data);
    memcpy(argument, rest->data, size);
    *rest = slice_after(*rest, size + 1);
    return true;
}

static bool parse_replace(struct filter *filter, struct slice rest, struct error *error)
{
    filter->kind = FILTER_REPLACE;
    return (take_mark(&rest, '(') && take_argument(&rest, filter->from) && take_mark(&rest, ',') &&
            take_argument(&rest, filter->to) && take_mark(&rest, ')') && rest.size == 0 && filter->from[0]) ||
           MISCONFIGURED(error,
                         "replace takes the old text and the new, each in quotes, of at most %d bytes and with no "
                         "'}': write replace(':', '-')",
                         FILTER_LONGEST_ARGUMENT);
}

bool filter_parse(struct filter *filter, struct slice text, struct error *error)
{
    static const char *const names[] = {"lower", "hex", "md5", "sha1", "urlencode", "urlpath", "uuid", "nospace"};
    size_t size = strlen("replace");
    *filter = (struct filter){0};
    if (text.size >= size && slice_is_nocase((struct slice){text.data, size}, "replace"))
        return parse_replace(filter, slice_after(text, size), error);
    for (; filter->kind < COUNT(names); filter->kind++)
        if (slice_is_nocase(text, names[filter->kind]))
            return true;
    return MISCONFIGURED(error,
                         "unknown filter \"%.*s\": the filters are lower, hex, md5, sha1, urlencode, urlpath, uuid, "
                         "nospace and replace('old', 'new')",
                         SLICE_ARGS(text));
}

void filter_lower(struct slice text, struct buf *out)
{
    size_t size = text.size * 3 + 1; /* room for the worst case, so that the library does not allocate */
    uint8_t *room = (uint8_t *)buf_reserve(out, size);
    if (slice_is_ascii(text)) { /* for which the library takes many times as long */
        for (size = 0; size < text.size; size++)
            room[size] = (uint8_t)tolower(text.data[size]);
    } else if (u8_tolower((const uint8_t *)text.data, text.size, NULL, NULL, room, &size) != room) {
        abort();
    }
    out->size += size;
}

static void add_digest(enum checksum_kind kind, struct slice text, struct buf *out)
{
    char room[MAX_CHECKSUM_SIZE];
    encode_hex(out, checksum_of(kind, text, room));
}

static void add_path(struct slice text, struct buf *out)
{
    for (const char *slash; text.size > 0 && (slash = memchr(text.data, '/', text.size));
         text = slice_after(text, (size_t)(slash - text.data) + 1)) {
        encode_url(out, (struct slice){text.data, (size_t)(slash - text.data)});
        buf_add_char(out, '/');
    }
    encode_url(out, text);
}

static bool is_undashed_uuid(struct slice text)
{
    return text.size == UUID_DIGITS && slice_span(text, "0123456789abcdefABCDEF") == UUID_DIGITS;
}

/* Any text other than 16 bytes or 32 hexadecimal digits stays as it is, such as a UUID that has its dashes. */
static void add_uuid(struct slice text, struct buf *out)
{
    struct buf bytes = {0};
    if (is_undashed_uuid(text) && decode_hex(&bytes, text))
        text = buf_slice(&bytes);
    if (text.size == UUID_BYTES)
        encode_uuid(out, text.data);
    else
        buf_add_slice(out, text);
    buf_free(&bytes);
}

static void add_without(const char *bytes, struct slice text, struct buf *out)
{
    for (size_t i = 0; i < text.size; i++)
        if (!slice_has(slice_of(bytes), text.data[i]))
            buf_add_char(out, text.data[i]);
}

static void add_replaced(const struct filter *filter, struct slice text, struct buf *out)
{
    size_t size = strlen(filter->from);
    for (const char *found; text.size > 0 && (found = memmem(text.data, text.size, filter->from, size));
         text = slice_after(text, (size_t)(found - text.data) + size)) {
        buf_add(out, text.data, (size_t)(found - text.data));
        buf_add_text(out, filter->to);
    }
    buf_add_slice(out, text);
}

void filter_apply(const struct filter *filter, struct slice text, struct buf *out)
{
    if (filter->kind == FILTER_LOWER)
        filter_lower(text, out);
    else if (filter->kind == FILTER_HEX)
        encode_hex(out, text);
    else if (filter->kind == FILTER_URLENCODE)
        encode_url(out, text);
    else if (filter->kind == FILTER_URLPATH)
        add_path(text, out);
    else if (filter->kind == FILTER_UUID)
        add_uuid(text, out);
    else if (filter->kind == FILTER_NOSPACE)
        add_without(" \t\n\v\f\r", text, out);
    else if (filter->kind == FILTER_REPLACE)
        add_replaced(filter, text, out);
    else
        add_digest(filter->kind == FILTER_MD5 ? CHECKSUM_MD5 : CHECKSUM_SHA1, text, out);
}

bool filter_uuid_takes(const struct column *column)
{
    if (column->kind == COLUMN_TEXT)
        return column->width == UUID_DIGITS || column->width == UUID_SIZE;
    return column->kind == COLUMN_UUID || (column->kind == COLUMN_BINARY && column->width == UUID_BYTES);
}

static bool reverse_uuid(const struct column *column, struct slice uuid, struct buf *out)
{
    struct buf digits = {0};
    add_without("-", uuid, &digits);
    bool valid = uuid.size == UUID_SIZE && is_undashed_uuid(buf_slice(&digits));
    if (column->kind == COLUMN_BINARY)
        valid = valid && decode_hex(out, buf_slice(&digits));
    else
        buf_add_slice(out, column->width == UUID_DIGITS ? buf_slice(&digits) : uuid);
    buf_free(&digits);
    return valid;
}

bool filter_reverse(const struct filter *filter, const struct column *column, struct slice filtered, struct buf *out)
{
    if (filter->kind == FILTER_HEX)
        return decode_hex(out, filtered);
    if (filter->kind == FILTER_URLENCODE || filter->kind == FILTER_URLPATH)
        return decode_url(out, filtered);
    if (filter->kind == FILTER_UUID)
        return reverse_uuid(column, filtered, out);
    buf_add_slice(out, filtered);
    return filter->kind == FILTER_LOWER;
}
