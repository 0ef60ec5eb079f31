/* The database servers: `source` and `readers`. */
#include "base/alloc.h"
#include "config/sections.h"

static bool has_socket(struct texts hosts)
{
    for (size_t i = 0; i < hosts.count; i++)
        if (hosts.at[i][0] == '/')
            return true;
    return false;
}

static bool check_tls(struct parser *parser, const config_setting_t *group, struct texts hosts,
                      const struct tls_config *tls)
{
    if (tls->enabled && has_socket(hosts))
        return REJECT(parser, group, "tls", "there is no TLS on a Unix socket: remove tls, or name a host");
    return check_tls_options(parser, group, tls) && check_tls_files(parser, group, tls);
}

static bool read_source(struct parser *parser, const config_setting_t *setting)
{
    if (!config_setting_is_group(setting))
        return REJECT(parser, setting, NULL,
                      "source is one group: to name several servers, write host = [\"a\", \"b\"];");
    struct source_config *source = &parser->config->source;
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
    if (!options_read(parser, setting, options) ||
        !parse_addresses(parser, setting, "host", hosts, port, &source->hosts) ||
        !check_tls(parser, setting, hosts, &source->tls) ||
        !check_secret(parser, setting, "password", &source->password))
        return false;
    source->heartbeat_table_count = heartbeats.count;
    source->heartbeat_tables = parser_own(parser, xcalloc(heartbeats.count, sizeof *source->heartbeat_tables));
    for (size_t i = 0; i < heartbeats.count; i++)
        if (!parse_table_name(parser, setting, "heartbeat_tables", heartbeats.at[i], &source->heartbeat_tables[i]))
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

static bool read_reader(struct parser *parser, const config_setting_t *group, struct reader_config *replica)
{
    char *host = NULL;
    int64_t port;
    replica->user = parser->config->source.user;
    replica->password = parser->config->source.password;
    replica->tls.enabled = parser->config->source.tls.enabled;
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
    if (!options_read(parser, group, options))
        return false;
    if (!host == !replica->lag_ms)
        return REJECT(parser, group, NULL, "a reader has either a host to ask, or a lag such as \"5s\"");
    struct texts hosts = {&host, host != NULL};
    inherit_tls(group, hosts, &parser->config->source.tls, &replica->tls);
    return parse_addresses(parser, group, "host", hosts, port, &replica->host) &&
           check_tls(parser, group, hosts, &replica->tls) &&
           check_secret(parser, group, "password", &replica->password);
}

void read_servers(struct parser *parser, const config_setting_t *source, const config_setting_t *readers)
{
    struct config *config = parser->config;
    bool has_source = source && read_source(parser, source);
    if (has_source)
        config->source.origin = parser_origin(parser, source);
    else
        config->source.hosts.count = 0;
    config->readers = parser_own(parser, xcalloc(groups_count(readers), sizeof *config->readers));
    for (size_t i = 0; i < groups_count(readers); i++) {
        struct reader_config replica = {0};
        if (!read_reader(parser, groups_get(readers, i), &replica) || !has_source)
            continue;
        replica.origin = parser_origin(parser, groups_get(readers, i));
        config->readers[config->reader_count++] = replica;
    }
}
