/* memcached's line protocols: the classic commands and the meta commands, which one connection may mix. */
#pragma once

#include "store/client.h"

enum { TEXT_MAX_LINE = 16 << 10, TEXT_MAX_GET_LINE = 1 << 20 };

extern const struct store_protocol TEXT_PROTOCOL;
