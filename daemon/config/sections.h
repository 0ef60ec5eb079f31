/* The parts of the config file. Each reads into `reader->config`; `setting` is NULL where the file leaves the part out.
 */
#pragma once

#include "config/option.h"

bool read_source(struct reader *reader, const config_setting_t *setting);
/* After the source, whose login is their default. */
bool read_readers(struct reader *reader, const config_setting_t *setting);
bool read_caches(struct reader *reader, const config_setting_t *setting);
/* After the caches, which they name. */
bool read_rules(struct reader *reader, const config_setting_t *setting);
bool read_outbox(struct reader *reader, const config_setting_t *setting);

/* These blame the member `name` of `group`. A `port` of 0 means that each address must have its own. */
bool parse_addresses(struct reader *reader, const config_setting_t *group, const char *name, struct texts texts,
                     int64_t port, struct addresses *addresses);
/* A cache's `servers`, which may be Unix sockets. */
bool parse_cache_addresses(struct reader *reader, const config_setting_t *group, struct texts texts, int64_t port,
                           struct addresses *addresses);
bool parse_table_name(struct reader *reader, const config_setting_t *group, const char *name, const char *text,
                      struct table_name *table);
