/* Unpredictable numbers from the kernel, for any thread. Each costs a system call. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

static inline uint32_t random_u32(void)
{
    uint32_t number;
    if (getentropy(&number, sizeof number) != 0)
        abort();
    return number;
}

/* From 0 to `limit` - 1; 0 if `limit` is 0. */
static inline uint32_t random_below(uint32_t limit)
{
    return (uint32_t)((uint64_t)random_u32() * limit >> 32);
}
