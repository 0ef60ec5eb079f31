#include "config/tidy.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\xC2\xA0"

/* Without its ending. */
static size_t line_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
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

static size_t token_size(struct slice text)
{
    size_t size = 1;
    if (text.data[0] == '"') {
        while (size < text.size && text.data[size] != '"')
            size += text.data[size] == '\\' ? 2 : 1;
        return size < text.size ? size + 1 : text.size;
    }
    while (isalnum((uint8_t)text.data[0]) && size < text.size &&
           (isalnum((uint8_t)text.data[size]) || text.data[size] == '_' || text.data[size] == '.'))
        size++;
    return size;
}

static bool is_large_integer(struct slice token)
{
    size_t digits = 0;
    while (digits < token.size && isdigit((uint8_t)token.data[digits]))
        digits++;
    return digits == token.size && digits > 9;
}

void config_tidy(struct slice text, struct buf *out)
{
    if (slice_starts(text, slice_of("\xEF\xBB\xBF")))
        text = slice_after(text, 3);
    size_t comma = SIZE_MAX; /* where the last token was, if it was a comma */
    while (text.size > 0) {
        size_t blank = blank_size(text);
        struct slice token = {text.data, blank ? blank : token_size(text)};
        if (!blank && comma != SIZE_MAX && (token.data[0] == ')' || token.data[0] == ']'))
            out->data[comma] = ' ';
        if (!blank)
            comma = token.data[0] == ',' ? out->size : SIZE_MAX;
        if (slice_is(token, NO_BREAK_SPACE))
            buf_add_char(out, ' ');
        else if (slice_is(token, "\r") && !slice_starts(text, slice_of("\r\n")))
            buf_add_char(out, '\n');
        else
            buf_add_slice(out, token);
        if (is_large_integer(token))
            buf_add_char(out, 'L');
        text = slice_after(text, token.size);
    }
    buf_add_char(out, '\n');
}
