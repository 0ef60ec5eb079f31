/* A secret that the config gives either in place or as the path of a file, whose contents may be rotated. */
#pragma once

#include "base/buf.h"
#include "config/config.h"
#include "config/option.h"

/*
 * Call after options_read() has put the options `name` and `name`_file of `group` in `secret`. Refuses a group that has
 * both, and a file that is unusable now. Either option replaces what `secret` held as a default.
 */
bool check_secret(struct reader *reader, const config_setting_t *group, const char *name, struct secret *secret);

static inline bool secret_is_given(const struct secret *secret)
{
    return secret->text || secret->file;
}

/* Fills the empty `out` with the secret as it is now. Call it for each login, from any thread. */
bool secret_read(const struct secret *secret, struct buf *out, struct error *error);
