/* A secret that the config gives either in place or as the path of a file. */
#pragma once

#include "config/option.h"

/*
 * Call after options_read(). `path` is what `group` gave for the option `name`_file, or NULL; if there is one,
 * `*secret` becomes the file's one line. A group that has both options is refused.
 */
bool read_secret_file(struct reader *reader, const config_setting_t *group, const char *name, const char *path,
                      char **secret);
