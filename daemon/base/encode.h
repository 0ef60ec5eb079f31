/* Bytes to safe text, and back. Each function appends to `out`. */
#pragma once

#include "base/buf.h"

/* A quoted JSON string. `text` is UTF-8. */
void encode_json(struct buf *out, struct slice text);
/* The text with each byte of `special` written twice, as a quote is inside quotes. */
void encode_doubling(struct buf *out, struct slice text, const char *special);
/* A name in backticks. */
void encode_sql_name(struct buf *out, const char *name);
void encode_base64(struct buf *out, struct slice bytes);
/* Lower-case digits. */
void encode_hex(struct buf *out, struct slice bytes);
/* Sixteen bytes as 8-4-4-4-12 digits. */
void encode_uuid(struct buf *out, const char *bytes);
/* RFC 3986: everything but letters, digits and "-._~" becomes %XX. */
void encode_url(struct buf *out, struct slice bytes);

/* These return false on malformed text. */
bool decode_hex(struct buf *out, struct slice text);
bool decode_url(struct buf *out, struct slice text);
