/* MariaDB's compressed events and columns: a flag byte, the plain size (big-endian, 1 to 4 bytes), then zlib data. */
#pragma once

#include "base/buf.h"

struct libdeflate_decompressor;

/* Whether it unpacks to more than EVENT_MAX_SIZE. */
bool inflate_is_too_large(struct slice packed);

/* Replaces the contents of `out`. Returns false if malformed or too large. */
bool inflate_mariadb(struct libdeflate_decompressor *inflater, struct slice packed, struct buf *out);
