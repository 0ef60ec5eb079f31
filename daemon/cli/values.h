/* Keys and cached values, as commands show them. Each function appends to `out`. */
#pragma once

#include "model/effect.h"

/* Like printable_add(), but a hash or a list is laid out as {"name":"text"} or ["text"]. */
void printable_add_value(struct buf *out, enum encoding encoding, struct slice value);
/* Like json_bytes(), but a hash is an object and a list is an array. */
void json_cached_value(struct buf *out, const char *name, enum encoding encoding, struct slice value);
/* An effect's key, as "key" and, in a shared Redis structure, "member". */
void json_cache_key(struct buf *out, struct slice key);
