/* The parts of the config file. Each reads into `parser->config`; `setting` is NULL if the file leaves it out. */
#pragma once

#include "config/option.h"
#include "model/member.h"

/* A server whose group has a mistake is left out, so that nothing connects in a way that was not asked for. */
void read_servers(struct parser *parser, const config_setting_t *source, const config_setting_t *readers);
/* One more cache follows the last: a broken one, which stands in where a rule's own is not known. */
void read_caches(struct parser *parser, const config_setting_t *setting, bool is_unreadable);
/* After the caches, which they name. A rule with a mistake is kept as far as it can still be checked. */
void read_rules(struct parser *parser, const config_setting_t *setting);
void read_outbox(struct parser *parser, const config_setting_t *setting);

/* The parts of a rule, which `group` is. */

/* What a rule says of its tables. */
struct watch_options {
    char *table, *where;
    struct texts on;
    const config_setting_t *watch;
};
/* After the action and the query. */
bool read_watches(struct parser *parser, const config_setting_t *group, const struct watch_options *written,
                  struct rule_config *rule);

/* Whether a template, or one of a list of them, has this field. The setting may be NULL. */
bool templates_have_field(const config_setting_t *templates, const char *name);
/* Reads the option `values`, whose setting may be NULL. After the query. */
bool read_field_values(struct parser *parser, const config_setting_t *group, const config_setting_t *setting,
                       struct rule_config *rule);

/* What a rule says of its values. */
struct value_options {
    char *as, *format, *field, *member, *score;
};
/* After the action and the caches. */
bool read_values(struct parser *parser, const config_setting_t *group, const struct value_options *written,
                 struct rule_config *rule, enum structure *structure);

void check_read_through(struct parser *parser, const config_setting_t *group, const struct rule_config *rule);

/* What several kinds of group share. */

/* Blames the member `name` of `group`. With a `port` of 0, each address needs its own, and none may be a socket. */
bool parse_addresses(struct parser *parser, const config_setting_t *group, const char *name, struct texts texts,
                     int64_t port, struct addresses *addresses);
bool parse_table_name(struct parser *parser, const config_setting_t *group, const char *name, const char *text,
                      struct table_name *table);

/*
 * Call after options_read() has put the options `name` and `name`_file of `group` in `secret`. Refuses a group that has
 * both, and a file that is unusable now. Either option replaces what `secret` held as a default.
 */
bool check_secret(struct parser *parser, const config_setting_t *group, const char *name, struct secret *secret);

/* clang-format off */
#define TLS_OPTIONS(tls) \
    {"tls", OPTION_FLAG, .target = &(tls).enabled}, \
    {"tls_ca", OPTION_TEXT, .target = &(tls).ca}, \
    {"tls_certificate", OPTION_TEXT, .target = &(tls).certificate}, \
    {"tls_key", OPTION_TEXT, .target = &(tls).key}, \
    {"tls_name", OPTION_TEXT, .target = &(tls).name}
/* clang-format on */
/* Whether those options agree with each other. */
bool check_tls_options(struct parser *parser, const config_setting_t *group, const struct tls_config *tls);
/* Tries the files that they name, so that a wrong one is reported with its line. */
bool check_tls_files(struct parser *parser, const config_setting_t *group, const struct tls_config *tls);

/* After the rest of the cache. `text` is its prefix and `key` its prefix_key, as written or NULL. */
bool read_prefix_key(struct parser *parser, const config_setting_t *group, const char *text, const char *key,
                     struct cache_config *cache);
