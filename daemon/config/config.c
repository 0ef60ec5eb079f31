#include "config/config.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "config/normalize.h"
#include "config/sections.h"

enum { MAX_FILE_SIZE = 16 << 20 };

bool parse_addresses(struct parser *parser, const config_setting_t *group, const char *name, struct texts texts,
                     int64_t port, struct addresses *addresses)
{
    *addresses = (struct addresses){parser_own(parser, xcalloc(texts.count, sizeof *addresses->at)), texts.count};
    for (size_t i = 0; i < texts.count; i++) {
        struct error error;
        if (port && texts.at[i][0] == '/' ? !address_of_socket(&addresses->at[i], texts.at[i], &error)
                                          : !address_parse(&addresses->at[i], texts.at[i], (unsigned)port, &error))
            return REJECT(parser, group, name, "%s: %s", name, error.text);
        for (size_t j = 0; j < i; j++)
            if (strcmp(addresses->at[i].text, addresses->at[j].text) == 0)
                return REJECT(parser, group, name, "%s lists %s twice: remove one", name, texts.at[i]);
    }
    return true;
}

static char *own_unquoted(struct parser *parser, const char *text, size_t size)
{
    bool quoted = size > 2 && text[0] == '`' && text[size - 1] == '`';
    return parser_own(parser, xstrndup(text + quoted, size - 2 * (size_t)quoted));
}

bool parse_table_name(struct parser *parser, const config_setting_t *group, const char *name, const char *text,
                      struct table_name *table)
{
    const char *dot = strchr(text[0] == '`' && strchr(text + 1, '`') ? strchr(text + 1, '`') : text, '.');
    if (!dot || dot == text || !dot[1])
        return REJECT(parser, group, name, "\"%s\" needs its database: write \"database.table\"", text);
    table->database = own_unquoted(parser, text, (size_t)(dot - text));
    table->name = own_unquoted(parser, dot + 1, strlen(dot + 1));
    return true;
}

static void check_daemon(struct parser *parser, const config_setting_t *root, char *admin, const char *log_format)
{
    struct config *config = parser->config;
    unsigned format;
    if (log_format &&
        option_choose(parser, root, "log_format", log_format, (const char *[]){"text", "json", NULL}, &format))
        config->logs_json = format;
    if (!parse_addresses(parser, root, "admin", (struct texts){&admin, admin != NULL}, 0, &config->admin))
        config->admin.count = 0;
    if (config->standby && (!config->standby[0] || strlen(config->standby) > 50))
        parser_blame(parser, root, "standby",
                     "standby is the name that the daemons of one group share, in 1 to 50 bytes");
    if (config->state_dir && config->state_dir[0] == '~') {
        parser_blame(parser, root, "state_dir", "only a shell knows ~: write ${HOME}");
        config->state_dir = NULL;
    }
}

/* The generic message for an unknown option would not say where this one belongs. */
static void blame_misplaced(struct parser *parser, config_setting_t *root)
{
    if (!config_setting_get_member(root, "warm_restart"))
        return;
    parser_blame(parser, root, "warm_restart",
                 "warm_restart is a setting of the embedded cache: write caches = ( { type = \"embedded\"; "
                 "warm_restart = false; } );");
    config_setting_remove(root, "warm_restart");
}

static void read_root(struct parser *parser, config_setting_t *root)
{
    struct config *config = parser->config;
    const config_setting_t *source = NULL, *readers = NULL, *caches = NULL, *rules = NULL, *outbox = NULL;
    const char *systemd_dir = getenv("STATE_DIRECTORY");
    char *admin = NULL, *log_format;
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
        {"late_fill_window", OPTION_DURATION, &config->late_fill_window_ms, "60s", "0s", .highest = "1h"},
        {"max_lag", OPTION_DURATION, &config->max_lag_ms, "10s", "1s", .highest = "24h"},
        {"warm_rate", OPTION_NUMBER, &config->warm_rate, "2000", "1", .highest = "1000000000"},
        {"ledger_memory", OPTION_SIZE, &config->ledger_memory, "64MB", "1MB", .highest = "64GB"},
        {"sweep_rate", OPTION_NUMBER, &config->sweep_rate, "20000", "1", .highest = "1000000000"},
        {"prefill_rate", OPTION_NUMBER, &config->prefill_rate, "0", "0", .highest = "1000000000"},
        {"audit_interval", OPTION_DURATION, &config->audit_interval_ms, "10s", "0s", .highest = "1d"},
        {"query_connections", OPTION_NUMBER, &config->query_connections, "4", "1", .highest = "64"},
        {"query_timeout", OPTION_DURATION, &config->query_timeout_ms, "3s", "10ms", .highest = "4s"},
        {0},
    };
    blame_misplaced(parser, root);
    bool is_whole = options_salvage(parser, root, options);
    config->origin = parser_origin(parser, root);
    config->has_sweep_rate = config_setting_get_member(root, "sweep_rate") != NULL;
    check_daemon(parser, root, admin, log_format);
    if (is_whole && !source && (outbox || groups_count(rules) > 0))
        parser_blame(parser, outbox ? outbox : rules, NULL,
                     "rules need a database: add source = { host = ...; user = ...; };");
    if (is_whole && source && !outbox && groups_count(rules) == 0)
        parser_blame(parser, source, NULL, "a source needs rules: add rules = ( { table = ...; key = ...; } );");
    read_servers(parser, source, readers);
    read_caches(parser, caches, !caches && config_setting_get_member(root, "caches"));
    read_rules(parser, rules);
    read_outbox(parser, outbox);
}

static bool parse_tree(struct slice text, config_t *tree, struct problems *problems)
{
    struct buf normalized = {0};
    unsigned bad_line = config_normalize(text, &normalized);
    bool parsed = !bad_line && config_read_string(tree, buf_text(&normalized));
    buf_free(&normalized);
    if (bad_line)
        problems_add(problems, ERROR_CONFIG, bad_line, "this is not UTF-8 text: save it as UTF-8");
    else if (!parsed && strstr(config_error_text(tree), "duplicate"))
        problems_add(problems, ERROR_CONFIG, (unsigned)config_error_line(tree),
                     "this option is set twice in its group: remove one");
    else if (!parsed)
        problems_add(problems, ERROR_CONFIG, (unsigned)config_error_line(tree),
                     "%s: write name = value; with text in \"straight double quotes\", a comma between the items "
                     "of a list, and ( ) around a list of { }",
                     config_error_text(tree));
    return parsed;
}

static struct config *salvage_text(struct slice text, struct problems *problems)
{
    struct parser parser = {.problems = problems};
    config_t tree;
    config_init(&tree);
    if (parse_tree(text, &tree, problems)) {
        parser.config = xcalloc(1, sizeof *parser.config);
        parser.config->path = parser_own(&parser, xstrdup(problems->path));
        read_root(&parser, config_root_setting(&tree));
    }
    config_destroy(&tree);
    return parser.config;
}

struct config *config_salvage(struct problems *problems)
{
    struct buf text = {0};
    struct config *config = NULL;
    if (file_read(problems->path, MAX_FILE_SIZE, &text))
        config = salvage_text(buf_slice(&text), problems);
    else
        problems_add(problems, ERROR_CONFIG, 0, "cannot read the config file %s: %s", problems->path, strerror(errno));
    buf_free(&text);
    return config;
}

/* Frees the problems. */
static struct config *keep_if_sound(struct config *config, struct problems *problems)
{
    bool is_sound = problems->count == 0;
    problems_free(problems);
    if (is_sound)
        return config;
    config_free(config);
    return NULL;
}

struct config *config_parse(struct slice text, const char *path, struct error *error)
{
    struct problems problems = {.path = path};
    struct config *config = salvage_text(text, &problems);
    if (problems.count > 0)
        problems_describe(&problems, problems.at, error);
    return keep_if_sound(config, &problems);
}

struct config *config_load(const char *path, struct error *error)
{
    struct problems problems = {.path = path};
    struct config *config = config_salvage(&problems);
    problems_conclude(&problems, error);
    return keep_if_sound(config, &problems);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->owned_count; i++)
        free(config->owned[i]);
    free(config->owned);
    free(config->rules);
    free(config->digests);
    free(config);
}
