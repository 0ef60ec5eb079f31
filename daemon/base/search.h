/* Binary search for a place, where bsearch() finds only an element. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * The index of the first element of a sorted array that is not less than `key`, or `count` if there is none. As for
 * bsearch(), `compare` gets the key first.
 */
static inline size_t lower_bound(const void *key, const void *array, size_t count, size_t size,
                                 int (*compare)(const void *key, const void *element))
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare(key, (const char *)array + middle * size) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Orders uint64_t numbers, or structs that start with one. */
static inline int compare_u64(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}
