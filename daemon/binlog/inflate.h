/* MariaDB's compressed events and columns: a flag byte, the plain size (big-endian, 1 to 4 bytes), then zlib data. */
#pragma once

#include "base/buf.h"

struct libdeflate_decompressor;

/* Replaces the contents of `out`. Returns false if malformed. */
bool inflate_mariadb(struct libdeflate_decompressor *inflater, struct slice packed, struct buf *out);
