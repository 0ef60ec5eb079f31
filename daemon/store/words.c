#include "store/words.h"

struct slice word_next(struct slice *line)
{
    while (line->size > 0 && line->data[0] == ' ')
        *line = slice_after(*line, 1);
    const char *space = memchr(line->data, ' ', line->size);
    struct slice word = {line->data, space ? (size_t)(space - line->data) : line->size};
    *line = slice_after(*line, word.size);
    return word;
}

bool word_is_whole(struct slice bytes)
{
    return !slice_has(bytes, ' ') && !slice_has(bytes, '\n') && !slice_has(bytes, '\r') && !slice_has(bytes, '\0');
}

static bool is_blank(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool read_decimal(struct slice word, bool *negative, uint64_t *magnitude)
{
    const char *at = word.data, *end = at + word.size;
    while (at < end && is_blank(*at))
        at++;
    *negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+'))
        at++;
    const char *digits = at;
    for (*magnitude = 0; at < end && *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(*magnitude, 10, magnitude) ||
            __builtin_add_overflow(*magnitude, *at - '0', magnitude))
            return false;
    return at > digits && (at == end || is_blank(*at) || *at == '\0');
}

bool word_to_unsigned(struct slice word, uint64_t *number)
{
    bool negative;
    return read_decimal(word, &negative, number) && (!negative || *number == 0);
}

bool word_to_int32(struct slice word, int32_t *number)
{
    bool negative;
    uint64_t magnitude;
    if (!read_decimal(word, &negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int32_t)(negative ? -magnitude : magnitude);
    return true;
}

bool word_to_size(struct slice word, size_t *size)
{
    int32_t number;
    if (!word_to_int32(word, &number) || number < 0 || number > INT32_MAX - 2)
        return false;
    *size = (size_t)number;
    return true;
}
