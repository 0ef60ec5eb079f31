/*
 * Writes the JSON that commands and endpoints print. Each function appends a member of an object, or with a NULL `name`
 * an element of an array, and puts a comma before it unless it is the first. Cached values use encode.h instead.
 */
#pragma once

#include "base/buf.h"

void json_begin_object(struct buf *out, const char *name);
void json_end_object(struct buf *out);
void json_begin_array(struct buf *out, const char *name);
void json_end_array(struct buf *out);

void json_flag(struct buf *out, const char *name, bool value);
void json_number(struct buf *out, const char *name, uint64_t value);
void json_seconds(struct buf *out, const char *name, int64_t ms);
/* NULL gives null. */
void json_text(struct buf *out, const char *name, const char *text);
/* If the bytes are not UTF-8, a member is followed by one named NAME_base64, which has them exactly. */
void json_bytes(struct buf *out, const char *name, struct slice bytes);

/* These write a member or an element in steps: the comma and any name, and then a value. */
void json_name(struct buf *out, const char *name);
/* A string that is safe on a terminal, with U+FFFD for each byte that is not UTF-8. */
void json_add_string(struct buf *out, struct slice bytes);
void json_add_base64(struct buf *out, struct slice bytes);
