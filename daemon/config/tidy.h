#pragma once

#include "base/buf.h"

/*
 * Copies a config's text into the form that libconfig 1.5 reads rightly, line for line: without a byte-order mark,
 * trailing commas, no-break spaces or lone carriage returns, with a final newline, and with large integers marked as
 * 64-bit, which it would otherwise truncate.
 */
void config_tidy(struct slice text, struct buf *out);
