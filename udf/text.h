/* Borrowed bytes, as arguments are, and the little parsing that they need. */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

/* `data` is NULL for SQL's NULL. */
struct text {
    const char *data;
    size_t size;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, string ? strlen(string) : 0};
}

static inline bool text_is_nocase(struct text text, const char *string)
{
    return text.data && text.size == strlen(string) && strncasecmp(text.data, string, text.size) == 0;
}

static inline struct text text_trim(struct text text)
{
    for (; text.size > 0 && isspace((uint8_t)text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && isspace((uint8_t)text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Takes, trimmed, what comes before the first `separator`. If there is none it takes all, and `*rest` becomes NULL. */
static inline struct text text_cut(struct text *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct text first = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = found ? (struct text){found + 1, rest->size - first.size - 1} : (struct text){0};
    return text_trim(first);
}

/* Up to nine digits. */
static inline bool text_to_number(struct text text, uint32_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (i == 9 || !isdigit((uint8_t)text.data[i]))
            return false;
        *number = *number * 10 + (uint32_t)(text.data[i] - '0');
    }
    return text.size > 0;
}
