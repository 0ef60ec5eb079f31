#include "cache/redis/resp.h"

#include <ctype.h>
#include <stdlib.h>

#include "cache/protocol.h"

static void add_header(struct buf *out, char type, size_t number)
{
    char *at = buf_reserve(out, MAX_DIGITS + 3);
    *at = type;
    buf_commit(out, mempcpy(put_digits(at + 1, number), "\r\n", 2));
}

void resp_begin(struct buf *out, size_t word_count)
{
    add_header(out, '*', word_count);
}

void resp_key(struct buf *out, struct slice prefix, struct slice key)
{
    add_header(out, '$', prefix.size + key.size);
    buf_add_slice(out, prefix);
    buf_add_slice(out, key);
    buf_add_text(out, "\r\n");
}

void resp_word(struct buf *out, struct slice word)
{
    resp_key(out, (struct slice){0}, word);
}

static bool is_type(char byte)
{
    return byte == '+' || byte == '-' || byte == ':' || byte == '$' || byte == '*';
}

size_t resp_measure(struct slice input, struct slice *error_text)
{
    enum { MAX_ANNOUNCED = 1 << 20 };
    size_t size = 0;
    *error_text = (struct slice){0};
    for (int64_t elements = 1; elements > 0; elements--) {
        const char *at = input.data + size, *end = memchr(at, '\n', input.size - size);
        if (!end)
            return 0;
        bool counts = *at == '$' || *at == '*';
        if (counts && isspace((uint8_t)at[1])) /* strtoll() would skip that, and could run past the input */
            return SIZE_MAX;
        int64_t number = counts ? strtoll(at + 1, NULL, 10) : 0;
        if (!is_type(*at) || end - at < 2 || number > MAX_ANNOUNCED)
            return SIZE_MAX;
        if (*at == '-' && !error_text->data)
            *error_text = (struct slice){at + 1, (size_t)(end - at) - 2};
        elements += *at == '*' && number > 0 ? number : 0;
        size += (size_t)(end - at) + 1 + (*at == '$' && number >= 0 ? (size_t)number + 2 : 0);
        if (size > input.size)
            return 0;
    }
    return size;
}

bool resp_read(struct link *link, struct resp *element, struct error *error)
{
    struct slice line;
    if (!link_read_line(link, &line, error))
        return false;
    if (!is_type(line.data[0]))
        return link_unexpected(link, "a command, which Redis would not", reply_gist_if_error(line), error);
    *element = (struct resp){line.data[0], strtoll(line.data + 1, NULL, 10), slice_after(line, 1)};
    if (element->type != '$' || element->number < 0)
        return true;
    if (!link_read(link, (size_t)element->number + 2, &element->text, error))
        return false;
    element->text.size -= 2;
    return true;
}

bool resp_expect(struct link *link, char type, const char *what, struct resp *element, struct error *error)
{
    if (!resp_read(link, element, error))
        return false;
    return element->type == type ||
           link_unexpected(link, what, element->type == '-' ? reply_gist(element->text) : slice_of("another type"),
                           error);
}

bool resp_ask(struct link *link, const char *const *words, char type, struct resp *element, struct error *error)
{
    struct buf command = {0};
    size_t count = 0;
    while (words[count])
        count++;
    resp_begin(&command, count);
    for (size_t i = 0; i < count; i++)
        resp_word(&command, slice_of(words[i]));
    bool sent = link_write(link, buf_slice(&command), error);
    buf_free(&command);
    return sent && resp_expect(link, type, words[0], element, error);
}
