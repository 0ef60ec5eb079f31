/*
 * memcached's binary protocol. A request or a reply is a header, then extras, a key and a value. Numbers are
 * big-endian.
 *
 *     | magic | opcode | key size | extras size | unused | status | body size | opaque | cas |
 *         1       1         2            1          1        2          4         4       8
 */
#pragma once

#include "store/client.h"

enum { BINARY_REQUEST_MAGIC = 0x80, BINARY_REPLY_MAGIC = 0x81, BINARY_HEADER_SIZE = 24 };
enum { BINARY_UNCOUNTED = 0xc7 }; /* stoker's own opcode, like the text command `uncounted`; it has no reply */

extern const struct store_protocol BINARY_PROTOCOL;
