/* The item flags by which a client knows a value's type. */
#pragma once

#include <unistr.h>

#include "config/config.h"

/* Python's clients give bytes for flags 0, and text for 16. The others take 0 as a string. */
static inline uint32_t client_flags(enum client client, struct slice value)
{
    enum { PYTHON_TEXT = 16 };
    bool is_python = client == CLIENT_PYLIBMC || client == CLIENT_PYLIBMC_KETAMA || client == CLIENT_PYTHON_MEMCACHED;
    return is_python && !u8_check((const uint8_t *)value.data, value.size) ? PYTHON_TEXT : 0;
}
