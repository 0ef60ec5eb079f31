#include "fuzz/fuzz.h"

#include <stdio.h>

void fuzz_fail(const char *file, int line, const char *property)
{
    fprintf(stderr, "%s:%d: ERROR: this does not hold: %s\n", file, line, property);
    abort();
}

struct parts parts_of(const uint8_t *data, size_t size)
{
    return (struct parts){.rest = {(const char *)data, size}};
}

void parts_free(struct parts *parts)
{
    free_strings(parts->copies, parts->copy_count);
}

static struct slice copy_next(struct parts *parts, size_t zeros)
{
    struct slice rest = parts->rest;
    const char *end = memmem(rest.data, rest.size, PART_SEPARATOR, strlen(PART_SEPARATOR));
    size_t size = end ? (size_t)(end - rest.data) : rest.size;
    char *copy = memcpy(xcalloc(size + zeros, 1), rest.data, size);
    *APPEND(parts->copies, parts->copy_count) = copy;
    parts->rest = slice_after(rest, end ? size + strlen(PART_SEPARATOR) : size);
    return (struct slice){copy, size};
}

struct slice parts_next(struct parts *parts)
{
    return copy_next(parts, 0);
}

char *parts_next_text(struct parts *parts)
{
    return (char *)copy_next(parts, 1).data;
}
