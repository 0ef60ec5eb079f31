/* The item flags by which a client knows a value's type. */
#pragma once

#include <unistr.h>

#include "config/config.h"
#include "model/cache_op.h"

/* Python's clients give bytes for flags 0, and text for 16, as does Django's. The others take 0 as a string. */
static inline uint32_t client_flags(const struct cache_config *cache, const struct cache_op *op)
{
    enum { PYTHON_PICKLE = 1, PHP_SERIALIZED = 4, PYTHON_TEXT = 16 };
    if (op->encoding != ENCODING_TEXT)
        return op->encoding == ENCODING_PHP ? PHP_SERIALIZED : PYTHON_PICKLE;
    bool knows_text =
        client_encoding(cache->client) == ENCODING_PICKLE && (cache->client != CLIENT_PYMEMCACHE || cache->framework);
    return knows_text && !u8_check((const uint8_t *)op->value.data, op->value.size) ? PYTHON_TEXT : 0;
}
