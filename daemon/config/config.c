#include "config/config.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "config/sections.h"
#include "config/tidy.h"

enum { MAX_FILE_SIZE = 16 << 20 };

static bool parse_list(struct reader *reader, const config_setting_t *group, const char *name, struct texts texts,
                       int64_t port, bool takes_sockets, struct addresses *addresses)
{
    *addresses = (struct addresses){reader_own(reader, xcalloc(texts.count, sizeof *addresses->at)), texts.count};
    for (size_t i = 0; i < texts.count; i++) {
        struct error error;
        if (takes_sockets && texts.at[i][0] == '/'
                ? !address_of_socket(&addresses->at[i], texts.at[i], &error)
                : !address_parse(&addresses->at[i], texts.at[i], (unsigned)port, &error))
            return REJECT(reader, group, name, "%s: %s", name, error.text);
        for (size_t j = 0; j < i; j++)
            if (strcmp(addresses->at[i].text, addresses->at[j].text) == 0)
                return REJECT(reader, group, name, "%s lists %s twice: remove one", name, texts.at[i]);
    }
    return true;
}

bool parse_addresses(struct reader *reader, const config_setting_t *group, const char *name, struct texts texts,
                     int64_t port, struct addresses *addresses)
{
    return parse_list(reader, group, name, texts, port, false, addresses);
}

bool parse_cache_addresses(struct reader *reader, const config_setting_t *group, struct texts texts, int64_t port,
                           struct addresses *addresses)
{
    return parse_list(reader, group, "servers", texts, port, true, addresses);
}

static char *own_unquoted(struct reader *reader, const char *text, size_t size)
{
    bool quoted = size > 2 && text[0] == '`' && text[size - 1] == '`';
    struct buf name = {0};
    buf_add(&name, text + quoted, size - 2 * (size_t)quoted);
    return reader_own(reader, (char *)buf_text(&name));
}

bool parse_table_name(struct reader *reader, const config_setting_t *group, const char *name, const char *text,
                      struct table_name *table)
{
    const char *dot = strchr(text[0] == '`' && strchr(text + 1, '`') ? strchr(text + 1, '`') : text, '.');
    if (!dot || dot == text || !dot[1])
        return REJECT(reader, group, name, "\"%s\" needs its database: write \"database.table\"", text);
    table->database = own_unquoted(reader, text, (size_t)(dot - text));
    table->name = own_unquoted(reader, dot + 1, strlen(dot + 1));
    return true;
}

static bool read_root(struct reader *reader, const config_setting_t *root)
{
    struct config *config = reader->config;
    const config_setting_t *source = NULL, *readers = NULL, *caches = NULL, *rules = NULL, *outbox = NULL;
    const char *systemd_dir = getenv("STATE_DIRECTORY");
    char *admin = NULL, *log_format;
    unsigned format;
    const struct option options[] = {
        {"source", OPTION_GROUPS, .target = &source},
        {"readers", OPTION_GROUPS, .target = &readers},
        {"caches", OPTION_GROUPS, .target = &caches},
        {"rules", OPTION_GROUPS, .target = &rules},
        {"outbox", OPTION_GROUPS, .target = &outbox},
        {"state_dir", OPTION_TEXT, &config->state_dir, .fallback = systemd_dir ? systemd_dir : "/var/lib/stoker"},
        {"admin", OPTION_TEXT, .target = &admin},
        {"log_format", OPTION_TEXT, &log_format, .fallback = "text"},
        {"standby", OPTION_TEXT, .target = &config->standby},
        {"sync", OPTION_FLAG, .target = &config->sync},
        {"fill_window", OPTION_DURATION, &config->fill_window_ms, "2s", "0s", .highest = "1h"},
        {"ledger_memory", OPTION_SIZE, &config->ledger_memory, "64MB", "1MB", .highest = "64GB"},
        {"sweep_rate", OPTION_NUMBER, &config->sweep_rate, "20000", "1", .highest = "1000000000"},
        {"prefill_rate", OPTION_NUMBER, &config->prefill_rate, "0", "0", .highest = "1000000000"},
        {"audit_interval", OPTION_DURATION, &config->audit_interval_ms, "10s", "0s", .highest = "1d"},
        {"query_connections", OPTION_NUMBER, &config->query_connections, "4", "1", .highest = "64"},
        {"query_timeout", OPTION_DURATION, &config->query_timeout_ms, "3s", "10ms", .highest = "4s"},
        {0},
    };
    if (!options_read(reader, root, options) ||
        !option_choose(reader, root, "log_format", log_format, (const char *[]){"text", "json", NULL}, &format) ||
        !parse_addresses(reader, root, "admin", (struct texts){&admin, admin != NULL}, 0, &config->admin))
        return false;
    config->logs_json = format;
    if (config->standby && (!config->standby[0] || strlen(config->standby) > 50))
        return REJECT(reader, root, "standby",
                      "standby is the name that the daemons of one group share, in 1 to 50 bytes");
    if (config->state_dir[0] == '~')
        return REJECT(reader, root, "state_dir", "only a shell knows ~: write ${HOME}");
    if (!source && (outbox || groups_count(rules) > 0))
        return REJECT(reader, outbox ? outbox : rules, NULL,
                      "rules need a database: add source = { host = ...; user = ...; };");
    if (source && !outbox && groups_count(rules) == 0)
        return REJECT(reader, source, NULL, "a source needs rules: add rules = ( { table = ...; key = ...; } );");
    return read_source(reader, source) && read_readers(reader, readers) && read_caches(reader, caches) &&
           read_rules(reader, rules) && read_outbox(reader, outbox);
}

struct config *config_parse(struct slice text, const char *path, struct error *error)
{
    if (slice_has(text, '\0')) {
        error_set(error, ERROR_CONFIG, "%s is not UTF-8 text: save it as UTF-8", path);
        return NULL;
    }
    struct reader reader = {xcalloc(1, sizeof *reader.config), path, error};
    struct buf tidied = {0};
    config_t tree;
    config_tidy(text, &tidied);
    config_init(&tree);
    bool valid = config_read_string(&tree, buf_text(&tidied));
    if (!valid)
        error_set(error, ERROR_CONFIG,
                  "%s:%d: %s: write name = value; with text in \"straight double quotes\", a comma between the items "
                  "of a list, and ( ) around a list of { }",
                  path, config_error_line(&tree), config_error_text(&tree));
    valid = valid && read_root(&reader, config_root_setting(&tree));
    config_destroy(&tree);
    buf_free(&tidied);
    if (valid)
        return reader.config;
    config_free(reader.config);
    return NULL;
}

struct config *config_load(const char *path, struct error *error)
{
    struct buf text = {0};
    struct config *config = NULL;
    if (file_read(path, MAX_FILE_SIZE, &text))
        config = config_parse(buf_slice(&text), path, error);
    else
        error_set(error, ERROR_CONFIG, "cannot read the config file %s: %s", path, strerror(errno));
    buf_free(&text);
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->owned_count; i++)
        free(config->owned[i]);
    free(config->owned);
    free(config->rules);
    free(config);
}
