/* What the daemon and the plugin both must know of memcached's text protocol. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MEMCACHED_LONGEST_KEY = 250 };
enum { MEMCACHED_LONGEST_TTL = 30 * 24 * 3600 }; /* above it, the server reads a Unix time, of 31 bits */

/* Whether any of eight bytes is a space, a control character or DEL. */
static inline bool memcached_has_unfit_byte(const char *at)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return ((word - ones * '!') | ((word ^ ones * 0x7F) - ones)) & ~word & ones * 0x80;
}

/* A longer key, or one with a space or a line break, would make the server run the rest as commands. */
static inline bool memcached_is_key(const char *key, size_t size)
{
    char padded[8] = {'x', 'x', 'x', 'x', 'x', 'x', 'x', 'x'};
    if (size == 0 || size > MEMCACHED_LONGEST_KEY)
        return false;
    if (size < 8)
        return !memcached_has_unfit_byte(memcpy(padded, key, size));
    for (size_t i = 0; i + 8 < size; i += 8)
        if (memcached_has_unfit_byte(key + i))
            return false;
    return !memcached_has_unfit_byte(key + size - 8);
}
