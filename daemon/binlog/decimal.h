/* MySQL's packed DECIMAL: big-endian groups of nine digits around the point, with all bits flipped if negative. */
#pragma once

#include "base/buf.h"

/* Its size in bytes, or 0 if there is no such type. */
size_t decimal_size(unsigned precision, unsigned scale);

/* Appends it as SELECT prints it. Returns false if malformed. */
bool decimal_add_text(struct buf *out, struct slice bytes, unsigned precision, unsigned scale, bool zerofill);
