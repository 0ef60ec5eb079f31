/* The database servers: `source` and `readers`. */
#include "base/alloc.h"
#include "config/sections.h"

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
        {"password", OPTION_TEXT, &source->password, .fallback = ""},
        {"server_id", OPTION_NUMBER, &source->server_id, NULL, "1", .highest = "4294967295"},
        {"heartbeat_tables", OPTION_TEXTS, .target = &heartbeats},
        {0},
    };
    if (!options_read(reader, setting, options) ||
        !parse_addresses(reader, setting, "host", hosts, port, &source->hosts))
        return false;
    source->heartbeat_table_count = heartbeats.count;
    source->heartbeat_tables = reader_own(reader, xcalloc(heartbeats.count, sizeof *source->heartbeat_tables));
    for (size_t i = 0; i < heartbeats.count; i++)
        if (!parse_table_name(reader, setting, "heartbeat_tables", heartbeats.at[i], &source->heartbeat_tables[i]))
            return false;
    return true;
}

static bool read_reader(struct reader *reader, const config_setting_t *group, struct reader_config *replica)
{
    char *host = NULL;
    int64_t port;
    replica->user = reader->config->source.user;
    replica->password = reader->config->source.password;
    const struct option options[] = {
        {"host", OPTION_TEXT, .target = &host},
        {"port", OPTION_NUMBER, &port, "3306", "1", .highest = "65535"},
        {"user", OPTION_TEXT, .target = &replica->user},
        {"password", OPTION_TEXT, .target = &replica->password},
        {"lag", OPTION_DURATION, &replica->lag_ms, NULL, "1ms", .highest = "1h"},
        {0},
    };
    if (!options_read(reader, group, options))
        return false;
    if (!host == !replica->lag_ms)
        return REJECT(reader, group, NULL, "a reader has either a host to ask, or a lag such as \"5s\"");
    return parse_addresses(reader, group, "host", (struct texts){&host, host != NULL}, port, &replica->host);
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
