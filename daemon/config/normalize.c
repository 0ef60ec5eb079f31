#include "config/normalize.h"

#include <ctype.h>
#include <unistr.h>

#include "base/encode.h"

#define NO_BREAK_SPACE "\xC2\xA0"
#define NAME_MARK '*' /* which may start a name in libconfig; the written name follows in hexadecimal */

/* Without its ending. */
static size_t line_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n')
        size++;
    return size;
}

static size_t size_until(struct slice text, size_t from, const char *end)
{
    const char *found = memmem(text.data + from, text.size - from, end, strlen(end));
    return found ? (size_t)(found - text.data) + strlen(end) : text.size;
}

/* The size of the comment or blank at the start of `text`, or 0. */
static size_t blank_size(struct slice text)
{
    if (text.data[0] == '#' || slice_starts(text, slice_of("//")))
        return line_size(text);
    if (slice_starts(text, slice_of(NO_BREAK_SPACE)))
        return strlen(NO_BREAK_SPACE);
    if (slice_starts(text, slice_of("/*")))
        return size_until(text, 2, "*/");
    return isspace((uint8_t)text.data[0]) != 0;
}

static bool starts_with_word(struct slice text)
{
    uint8_t byte = (uint8_t)text.data[0];
    return (isalnum(byte) || byte >= 0x80 || slice_has(slice_of("_.$-*"), (char)byte)) && !blank_size(text);
}

static size_t token_size(struct slice text)
{
    size_t size = 1;
    if (text.data[0] == '"') {
        while (size < text.size && text.data[size] != '"')
            size += text.data[size] == '\\' ? 2 : 1;
        return size < text.size ? size + 1 : text.size;
    }
    while (starts_with_word(text) && size < text.size && starts_with_word(slice_after(text, size)))
        size++;
    return size;
}

static bool is_large_integer(struct slice token)
{
    token = slice_after(token, token.data[0] == '-');
    return slice_is_digits(token) && token.size > 9;
}

static bool starts_with_assignment(struct slice text)
{
    for (size_t blank; text.size > 0 && (blank = blank_size(text));)
        text = slice_after(text, blank);
    return text.size > 0 && (text.data[0] == '=' || text.data[0] == ':');
}

static void add_name(struct buf *out, struct slice name)
{
    if (name.data[0] == '"')
        name = (struct slice){name.data + 1, name.size - 2};
    bool is_plain = name.size > 0 && isalpha((uint8_t)name.data[0]);
    for (size_t i = 0; i < name.size; i++)
        is_plain = is_plain && (isalnum((uint8_t)name.data[i]) || name.data[i] == '_' || name.data[i] == '-');
    if (is_plain && !slice_is_nocase(name, "true") && !slice_is_nocase(name, "false")) {
        buf_add_slice(out, name);
        return;
    }
    buf_add_char(out, NAME_MARK);
    encode_hex(out, name);
}

char *config_written_name(const char *name)
{
    struct buf written = {0};
    if (name[0] != NAME_MARK || !decode_hex(&written, slice_of(name + 1)))
        buf_add_text(&written, name);
    return (char *)buf_text(&written);
}

static void add_token(struct buf *out, struct slice token, struct slice rest)
{
    if ((token.data[0] == '"' || starts_with_word(token)) && !slice_has(token, '\n') && starts_with_assignment(rest)) {
        add_name(out, token);
        return;
    }
    buf_add_slice(out, token);
    if (is_large_integer(token))
        buf_add_char(out, 'L');
}

void normalize_text(struct buf *out, struct slice contents)
{
    for (size_t i = slice_starts(contents, slice_of("\xEF\xBB\xBF")) ? 3 : 0; i < contents.size; i++)
        if (!slice_starts(slice_after(contents, i), slice_of("\r\n")))
            buf_add_char(out, contents.data[i] == '\r' ? '\n' : contents.data[i]);
}

/* A comment may be in any encoding. Returns the start of the first token that is not text, or NULL. */
static const char *copy_tokens(struct slice text, struct buf *out)
{
    size_t comma = SIZE_MAX; /* where the last token was, if it was a comma */
    while (text.size > 0) {
        size_t blank = blank_size(text);
        struct slice token = {text.data, blank ? blank : token_size(text)};
        text = slice_after(text, token.size);
        if (slice_has(token, '\0') || (!blank && u8_check((const uint8_t *)token.data, token.size)))
            return token.data;
        if (blank) {
            buf_add_slice(out, slice_is(token, NO_BREAK_SPACE) ? slice_of(" ") : token);
            continue;
        }
        if (comma != SIZE_MAX && (token.data[0] == ')' || token.data[0] == ']'))
            out->data[comma] = ' ';
        comma = token.data[0] == ',' ? out->size : SIZE_MAX;
        add_token(out, token, text);
    }
    return NULL;
}

unsigned config_normalize(struct slice text, struct buf *out)
{
    struct buf unified = {0};
    normalize_text(&unified, text);
    const char *bad = copy_tokens(buf_slice(&unified), out);
    unsigned line = bad != NULL;
    for (const char *at = buf_slice(&unified).data; bad && at < bad; at++)
        line += *at == '\n';
    buf_add_char(out, '\n');
    buf_free(&unified);
    return line;
}
