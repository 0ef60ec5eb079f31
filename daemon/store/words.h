/* The words and numbers of a request line, read as leniently as memcached reads them. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* Takes the next space-separated word off `line`. It is empty when none is left. */
struct slice word_next(struct slice *line);

/* Whether these bytes can stand in a line as one word. */
bool word_is_whole(struct slice bytes);

/* Decimal digits, with an optional sign and white space before them. White space or a NUL after them ends the number.
 */
bool word_to_unsigned(struct slice word, uint64_t *number);

/* Accepts any 64-bit number and keeps its low 32 bits, as memcached does. */
bool word_to_int32(struct slice word, int32_t *number);

/* The size that a request announces for its value. */
bool word_to_size(struct slice word, size_t *size);
