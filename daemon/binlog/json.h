#pragma once

#include "base/buf.h"

/* Appends MySQL's binary JSON as SELECT prints it. With `bare_reals`, 1.0 prints as 1. Returns false if malformed. */
bool json_add_text(struct buf *out, struct slice document, bool bare_reals);
