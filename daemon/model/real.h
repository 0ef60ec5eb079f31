/* The shortest decimal that reads back as the same number, laid out as the server does: 0.001, 100, 1e15, 1.5e-20. */
#pragma once

#include "base/buf.h"

/* These return false for an infinity or a NaN, which no column holds. */
bool real_add_double(struct buf *out, double number);
bool real_add_float(struct buf *out, float number);
