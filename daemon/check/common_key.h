/* Whether two patterns have a key in common. */
#pragma once

#include "rules/pattern.h"

/* Puts such a key in `key`. It is never wrong about one, but may miss one that needs a certain date, UUID or digest. */
bool common_key_find(const struct pattern *a, const struct pattern *b, struct buf *key);
