/*
 * The client's side of memcached's binary protocol, for the keys that a text command cannot name, such as those with a
 * space. The meta commands would take them in base64, but only up to 187 bytes. A connection speaks one protocol, so
 * these keys have a connection of their own. This protocol lists no keys.
 */
#pragma once

#include "cache/protocol.h"

extern const struct protocol MEMCACHED_BINARY_PROTOCOL;
