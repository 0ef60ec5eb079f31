/* Takes the files that users type as their editors save them. */
#pragma once

#include "base/buf.h"

/* Appends a text file's contents without a byte-order mark, and with "\n" for the line ends of every system. */
void normalize_text(struct buf *out, struct slice contents);

/*
 * Copies a config's text into the form that libconfig 1.5 reads rightly, line for line: without a byte-order mark,
 * trailing commas, no-break spaces or carriage returns, with a final newline, with large integers marked as 64-bit,
 * which it would otherwise truncate, and with a stand-in for each name that it does not allow, such as `größe`.
 * Returns 0, or the first line that is not UTF-8.
 */
unsigned config_normalize(struct slice text, struct buf *out);

/* A setting's name as the file has it, on the heap. */
char *config_written_name(const char *name);
