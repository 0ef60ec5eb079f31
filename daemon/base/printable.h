/* Any bytes, as text that a terminal shows and does not obey. Each function with an `out` appends to it. */
#pragma once

#include "base/buf.h"

enum { PRINTABLE_GROWTH = 4 }; /* the most bytes that one can become */

/* The size of the character that starts `bytes`; 0 if that is invisible, a control, or not UTF-8. */
size_t printable_size(struct slice bytes);

/* Writes each byte that is not part of a UTF-8 character as \xNN. */
void printable_utf8(struct buf *out, struct slice bytes);
/* Writes each byte that is not printable as \xNN, so the result is one line. */
void printable_line(struct buf *out, struct slice bytes);
/* The same, but a backslash is doubled, so that a reader can tell the exact bytes. */
void printable_add(struct buf *out, struct slice bytes);
/* The same in double quotes, which is also how the config file takes text. */
void printable_add_quoted(struct buf *out, struct slice bytes);

/* The width that a table's column needs once it also has this text. */
static inline int column_width(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}
