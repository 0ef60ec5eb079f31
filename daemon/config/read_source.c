/* The database servers: `source` and `readers`. */
#include "base/alloc.h"
#include "config/secret.h"
#include "config/sections.h"
#include "config/tls_files.h"

#define TLS_OPTIONS(tls)                                                                                               \
    {"tls", OPTION_FLAG, .target = &(tls).enabled}, {"tls_ca", OPTION_TEXT, .target = &(tls).ca},                      \
        {"tls_certificate", OPTION_TEXT, .target = &(tls).certificate},                                                \
        {"tls_key", OPTION_TEXT, .target = &(tls).key},                                                                \
    {                                                                                                                  \
        "tls_name", OPTION_TEXT, .target = &(tls).name                                                                 \
    }

static bool has_socket(struct texts hosts)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.at[i][0] == '/')
            return true;
    return false;
}

static bool parse_hosts(struct reader *reader, const config_setting_t *group, struct texts hosts, int64_t port,
                        struct addresses *addresses)
{
    return has_socket(hosts) ? parse_cache_addresses(reader, group, hosts, port, addresses)
                             : parse_addresses(reader, group, "host", hosts, port, addresses);
}

static bool check_tls(struct reader *reader, const config_setting_t *group, struct texts hosts,
                      const struct tls_config *tls)
{
    if (!tls->enabled && (tls->ca || tls->certificate || tls->key || tls->name))
        return REJECT(reader, group, NULL, "the tls_ settings need tls = true");
    if (tls->enabled && has_socket(hosts))
        return REJECT(reader, group, "tls", "there is no TLS on a Unix socket: remove tls, or name a host");
    if (tls->key && !tls->certificate)
        return REJECT(reader, group, "tls_key", "tls_key needs tls_certificate");
    if (tls->name && (!tls->name[0] || tls->name[0] == '.')) /* to OpenSSL, a leading dot is a wildcard */
        return REJECT(reader, group, "tls_name", "tls_name is the whole name in the server's certificate");
    return check_tls_files(reader, group, tls);
}

bool read_source(struct reader *reader, const config_setting_t *setting)
{
    if (!setting)
        return true;
    if (!config_setting_is_group(setting))
        return REJECT(reader, setting, NULL,
                      "source is one group: to name several servers, write host = [\"a\", \"b\"];");
    struct source_config *source = &reader->config->source;
    struct texts hosts = {0}, heartbeats = {0};
    int64_t port;
    const struct option options[] = {
        {"host", OPTION_TEXTS, &hosts, .required = true},
        {"port", OPTION_NUMBER, &port, "3306", "1", .highest = "65535"},
        {"user", OPTION_TEXT, &source->user, .required = true},
        {"password", OPTION_TEXT, &source->password.text, .fallback = ""},
        {"password_file", OPTION_TEXT, .target = &source->password.file},
        TLS_OPTIONS(source->tls),
        {"server_id", OPTION_NUMBER, &source->server_id, NULL, "1", .highest = "4294967295"},
        {"heartbeat_tables", OPTION_TEXTS, .target = &heartbeats},
        {0},
    };
    if (!options_read(reader, setting, options) || !parse_hosts(reader, setting, hosts, port, &source->hosts) ||
        !check_tls(reader, setting, hosts, &source->tls) ||
        !check_secret(reader, setting, "password", &source->password))
        return false;
    source->heartbeat_table_count = heartbeats.count;
    source->heartbeat_tables = reader_own(reader, xcalloc(heartbeats.count, sizeof *source->heartbeat_tables));
    for (size_t i = 0; i < heartbeats.count; i++)
        if (!parse_table_name(reader, setting, "heartbeat_tables", heartbeats.at[i], &source->heartbeat_tables[i]))
            return false;
    return true;
}

/* A reader gets the source's password, so it gets its TLS too, unless it says tls = false or is a Unix socket. */
static void inherit_tls(const config_setting_t *group, struct texts hosts, const struct tls_config *source,
                        struct tls_config *tls)
{
    if (!config_setting_get_member(group, "tls") && has_socket(hosts))
        tls->enabled = false;
    if (tls->enabled && !tls->ca)
        tls->ca = source->ca;
    if (tls->enabled && !tls->certificate && !tls->key) {
        tls->certificate = source->certificate;
        tls->key = source->key;
    }
}

static bool read_reader(struct reader *reader, const config_setting_t *group, struct reader_config *replica)
{
    char *host = NULL;
    int64_t port;
    replica->user = reader->config->source.user;
    replica->password = reader->config->source.password;
    replica->tls.enabled = reader->config->source.tls.enabled;
    const struct option options[] = {
        {"host", OPTION_TEXT, .target = &host},
        {"port", OPTION_NUMBER, &port, "3306", "1", .highest = "65535"},
        {"user", OPTION_TEXT, .target = &replica->user},
        {"password", OPTION_TEXT, .target = &replica->password.text},
        {"password_file", OPTION_TEXT, .target = &replica->password.file},
        TLS_OPTIONS(replica->tls),
        {"lag", OPTION_DURATION, &replica->lag_ms, NULL, "1ms", .highest = "1h"},
        {0},
    };
    if (!options_read(reader, group, options))
        return false;
    if (!host == !replica->lag_ms)
        return REJECT(reader, group, NULL, "a reader has either a host to ask, or a lag such as \"5s\"");
    struct texts hosts = {&host, host != NULL};
    inherit_tls(group, hosts, &reader->config->source.tls, &replica->tls);
    return parse_hosts(reader, group, hosts, port, &replica->host) && check_tls(reader, group, hosts, &replica->tls) &&
           check_secret(reader, group, "password", &replica->password);
}

bool read_readers(struct reader *reader, const config_setting_t *setting)
{
    struct config *config = reader->config;
    config->reader_count = groups_count(setting);
    config->readers = reader_own(reader, xcalloc(config->reader_count, sizeof *config->readers));
    for (size_t i = 0; i < config->reader_count; i++)
        if (!read_reader(reader, groups_get(setting, i), &config->readers[i]))
            return false;
    return true;
}
