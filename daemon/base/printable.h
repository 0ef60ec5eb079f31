/* Makes names and servers' messages, which may hold any byte, fit to be shown. Each function appends to `out`. */
#pragma once

#include "base/buf.h"

enum { PRINTABLE_GROWTH = 4 }; /* the most bytes that one can become */

/* Writes each byte that is not part of a UTF-8 character as \xNN. */
void printable_utf8(struct buf *out, struct slice text);
/* Does so too with characters that break a line, command a terminal or turn the direction of text. */
void printable_line(struct buf *out, struct slice text);
