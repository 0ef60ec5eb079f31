/* Borrowed bytes. A slice is not NUL-terminated and may hold any byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

struct slice {
    const char *data;
    size_t size;
};

/* The arguments for a "%.*s" conversion. */
#define SLICE_ARGS(s) (int)(s).size, (s).data

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* What follows the first `count` bytes, which must exist. */
static inline struct slice slice_after(struct slice s, size_t count)
{
    return (struct slice){s.data + count, s.size - count};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice s, const char *text)
{
    return slice_equal(s, slice_of(text));
}

/* Equality without regard to ASCII letter case. */
static inline bool slice_is_nocase(struct slice s, const char *text)
{
    return s.size == strlen(text) && (s.size == 0 || strncasecmp(s.data, text, s.size) == 0);
}

static inline bool slice_starts(struct slice s, struct slice prefix)
{
    return s.size >= prefix.size && slice_equal((struct slice){s.data, prefix.size}, prefix);
}

static inline bool slice_ends(struct slice s, struct slice suffix)
{
    return s.size >= suffix.size && slice_equal(slice_after(s, s.size - suffix.size), suffix);
}

static inline bool slice_has(struct slice s, char byte)
{
    return s.size > 0 && memchr(s.data, byte, s.size) != NULL;
}

/* How many of the first bytes are among `allowed`, as strspn() counts them. */
static inline size_t slice_span(struct slice s, const char *allowed)
{
    size_t size = 0;
    while (size < s.size && s.data[size] && strchr(allowed, s.data[size]))
        size++;
    return size;
}

/* Whether it is one or more decimal digits. */
static inline bool slice_is_digits(struct slice s)
{
    return s.size > 0 && slice_span(s, "0123456789") == s.size;
}

/* Without the bytes of `unwanted` at either end. */
static inline struct slice slice_trim(struct slice s, const char *unwanted)
{
    s = slice_after(s, slice_span(s, unwanted));
    while (s.size > 0 && slice_span(slice_after(s, s.size - 1), unwanted))
        s.size--;
    return s;
}

static inline bool slice_is_ascii(struct slice text)
{
    uint64_t seen = 0, word;
    size_t i = 0;
    for (; i + 8 <= text.size; i += 8) {
        memcpy(&word, text.data + i, 8);
        seen |= word;
    }
    for (; i < text.size; i++)
        seen |= (uint8_t)text.data[i];
    return !(seen & 0x8080808080808080);
}

/* A total order, by size and then by bytes. */
static inline int slice_compare(struct slice a, struct slice b)
{
    return a.size != b.size ? (a.size < b.size ? -1 : 1) : a.size ? memcmp(a.data, b.data, a.size) : 0;
}

/* The same order for qsort() and bsearch(), of slices or of structs that start with one. */
static inline int slice_compare_at(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}
