/* Tries the files that a group's tls_ options name, so that a wrong one is reported with its line. */
#pragma once

#include "config/option.h"

bool check_tls_files(struct reader *reader, const config_setting_t *group, const struct tls_config *tls);
