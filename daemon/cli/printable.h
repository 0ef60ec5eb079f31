/* Any bytes, as text that a terminal shows and does not obey. Each function appends to `out`. */
#pragma once

#include "model/effect.h"

/* The size of the character that starts `bytes`; 0 if that is invisible, a control, or not UTF-8. */
size_t printable_size(struct slice bytes);

/* One line, in which a backslash is \\ and a byte that is not printable is \xNN. */
void printable_add(struct buf *out, struct slice bytes);
/* The same in double quotes, which is also how the config file takes text. */
void printable_add_quoted(struct buf *out, struct slice bytes);
/* Like printable_add(), but a hash or a list is laid out as {"name":"text"} or ["text"]. */
void printable_add_value(struct buf *out, enum encoding encoding, struct slice value);

/* A JSON string, with U+FFFD for each byte that is not UTF-8. */
void printable_json(struct buf *out, struct slice bytes);
/* `,"name":"text"`. Unless the bytes are UTF-8, `,"name_base64":"..."` follows with the exact ones. */
void printable_json_member(struct buf *out, const char *name, struct slice bytes);
/* The same, but a hash is an object and a list is an array. */
void printable_json_value(struct buf *out, const char *name, enum encoding encoding, struct slice value);
/* An effect's key, as "key" and, in a shared Redis structure, "member". */
void printable_json_key(struct buf *out, struct slice key);
