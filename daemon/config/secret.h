/* A secret that the config gives either in place or as the path of a file, whose contents may be rotated. */
#pragma once

#include "base/buf.h"
#include "config/config.h"

static inline bool secret_is_given(const struct secret *secret)
{
    return secret->text || secret->file;
}

/* Fills the empty `out` with the secret as it is now. Call it for each login, from any thread. */
bool secret_read(const struct secret *secret, struct buf *out, struct error *error);
