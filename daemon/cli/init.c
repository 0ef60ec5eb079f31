#include <errno.h>
#include <mysqld_error.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "cli/adopt/report.h"
#include "cli/command.h"
#include "cli/init/prompt.h"
#include "cli/init/summary.h"

enum { MEMCACHED_PORT = 11211, ADMIN_PORT = 9321 };

static const char *option_or(const struct invocation *invocation, const char *name, const char *fallback)
{
    const char *text = command_option(invocation, name);
    return text ? text : fallback;
}

/* Every value of an option that may be repeated. The caller frees `at`. */
static struct texts all_of(const struct invocation *invocation, const char *name)
{
    struct texts texts = {0};
    for (size_t i = 0; i < invocation->options.count; i++)
        if (strcmp(invocation->options.at[i].name, name) == 0)
            *APPEND(texts.at, texts.count) = invocation->options.at[i].text;
    return texts;
}

static bool refuse_existing(const char *path, struct error *error)
{
    return MISCONFIGURED(error, "%s exists, and init overwrites nothing: remove it, or give another --output", path);
}

static bool check_options(const struct invocation *invocation, const struct settings *settings, const char *path,
                          struct error *error)
{
    if (command_option(invocation, "password"))
        return MISCONFIGURED(error, "other users can read a command line: leave out --password to be asked for it, "
                                    "or export " PASSWORD_VARIABLE);
    if (command_option(invocation, "socket") &&
        (command_option(invocation, "host") || command_option(invocation, "port")))
        return MISCONFIGURED(error, "--socket takes the place of --host and --port: give one or the other");
    if (!path && command_option(invocation, "json"))
        return MISCONFIGURED(error, "--json and --output - both take standard output: leave one out");
    if (settings->preset && (settings->memcached.count > 0) == (settings->redis != NULL))
        return MISCONFIGURED(error, "a preset is for the cache that the application has: give its address with either "
                                    "--redis or --memcached");
    if (settings->adopts && settings->preset)
        return MISCONFIGURED(error, "--adopt is for an application that has no preset: give one or the other");
    if (settings->adopts && (settings->memcached.count > 0) == (settings->redis != NULL))
        return MISCONFIGURED(error, "--adopt reads the cache that the application has: give its address with either "
                                    "--redis or --memcached");
    if (settings->memcached.count > 1 && !settings->client && !settings->preset && !settings->adopts)
        return MISCONFIGURED(error, "with several memcached servers, stoker must know where your application looks "
                                    "for a key: name its library with --client, such as php-ketama or pymemcache");
    if (!settings_embed(settings) && command_option(invocation, "listen"))
        return MISCONFIGURED(error, "--listen is for the embedded store: leave it out, or --memcached and --redis");
    if (settings_embed(settings) && settings->prefix && strpbrk(settings->prefix, "{} "))
        return MISCONFIGURED(
            error, "for the embedded store, --prefix starts each rule's key, so it can have no brace or space");
    return !path || lstat(path, &(struct stat){0}) != 0 || refuse_existing(path, error);
}

static bool read_redis_db(const struct invocation *invocation, struct settings *settings, struct error *error)
{
    const char *text = command_option(invocation, "redis-db");
    if (text && !settings->redis)
        return MISCONFIGURED(error, "--redis-db is for Redis: leave it out, or give --redis");
    if (text && (!slice_is_digits(slice_of(text)) || strlen(text) > 6))
        return MISCONFIGURED(error, "--redis-db takes a database's number, such as 0, not \"%s\"", text);
    settings->has_redis_db = text;
    settings->redis_db = text ? strtoul(text, NULL, 10) : framework_is_laravel(settings->client) ? LARAVEL_REDIS_DB : 0;
    return true;
}

static bool read_cache_login(const struct invocation *invocation, struct settings *settings, struct error *error)
{
    const char *password = getenv(CACHE_PASSWORD_VARIABLE);
    settings->cache_user = command_option(invocation, "cache-user");
    settings->has_cache_password = password && password[0] && !settings_embed(settings);
    if (settings->cache_user && !settings->has_cache_password)
        return MISCONFIGURED(
            error, "--cache-user needs --memcached or --redis, and its password in $" CACHE_PASSWORD_VARIABLE);
    return !settings->has_cache_password || settings->cache_user || settings->redis ||
           MISCONFIGURED(error,
                         "memcached's login needs a user too: give --cache-user, or unset " CACHE_PASSWORD_VARIABLE);
}

static bool read_settings(const struct invocation *invocation, const char *path, struct settings *settings,
                          struct error *error)
{
    *settings = (struct settings){.host = option_or(invocation, "host", "127.0.0.1"),
                                  .user = option_or(invocation, "user", "stoker"),
                                  .tls = command_option(invocation, "tls") || command_option(invocation, "tls-ca"),
                                  .memcached = all_of(invocation, "memcached"),
                                  .redis = command_option(invocation, "redis"),
                                  .client = command_option(invocation, "client"),
                                  .preset = command_option(invocation, "preset"),
                                  .adopts = command_option(invocation, "adopt"),
                                  .prefix = command_option(invocation, "prefix")};
    return check_options(invocation, settings, path, error) && read_cache_login(invocation, settings, error) &&
           command_count(invocation, "port", &settings->port, error) && read_redis_db(invocation, settings, error) &&
           settings_add_path(&settings->socket, command_option(invocation, "socket"), error) &&
           settings_add_path(&settings->tls_ca, command_option(invocation, "tls-ca"), error) &&
           (!settings_embed(settings) ||
            settings_choose_address(&settings->listen, command_option(invocation, "listen"), MEMCACHED_PORT,
                                    &settings->admin, error)) &&
           settings_choose_address(&settings->admin, command_option(invocation, "admin"), ADMIN_PORT, &settings->listen,
                                   error) &&
           settings_choose_state_dir(&settings->state_dir, command_option(invocation, "state-dir"),
                                     path ? path : "stoker.conf", error);
}

/* The config takes the password from the environment, here as it will later. */
static bool ask_password(struct settings *settings, bool *was_prompted, struct error *error)
{
    char password[1024], prompt[300];
    snprintf(prompt, sizeof prompt, "Database password for %s: ", settings->user);
    if (!getenv(PASSWORD_VARIABLE) && isatty(STDIN_FILENO)) {
        if (!prompt_without_echo(prompt, password, sizeof password))
            return FAIL(error, "no password was given");
        *was_prompted = password[0] && setenv(PASSWORD_VARIABLE, password, 1) == 0;
        explicit_bzero(password, sizeof password);
    }
    settings->has_password = getenv(PASSWORD_VARIABLE);
    return true;
}

static bool make(struct draft *draft, struct error *error)
{
    if (draft_make(draft, error))
        return true;
    if (error->code == ER_ACCESS_DENIED_ERROR && !draft->settings->has_password)
        error_prefix(error, PASSWORD_VARIABLE " is not set");
    return false;
}

static bool save(const char *path, struct slice text, struct error *error)
{
    FILE *file = path ? fopen(path, "wxe") : stdout;
    if (!file)
        return errno == EEXIST ? refuse_existing(path, error)
                               : REFUSE(error, "cannot create %s: %s; give another --output", path, strerror(errno));
    bool written = fwrite(text.data, 1, text.size, file) == text.size;
    if ((path ? fclose : fflush)(file) == 0 && written)
        return true;
    error_set(error, ERROR_REFUSED, "cannot write %s: %s", path ? path : "the output", strerror(errno));
    if (path)
        unlink(path);
    return false;
}

/* The file is kept even if it cannot run yet, as the fault is then a server's. */
static int report(const struct invocation *invocation, struct summary summary)
{
    struct error problem;
    struct buf out = {0};
    summary.problem = draft_try(summary.draft, summary.path, &problem) ? NULL : problem.text;
    (command_option(invocation, "json") ? summary_as_json : summary_as_text)(&summary, &out);
    fputs(buf_text(&out), summary.path ? stdout : stderr);
    buf_free(&out);
    return summary.problem ? EXIT_PROBLEM : EXIT_SUCCESS;
}

/* For --adopt, when no config was written: its comments would have said which keys have no rule, and why. */
static void print_findings(const struct adoption *adoption)
{
    struct buf out = {0};
    report_add_summary(&out, adoption);
    fputs(buf_text(&out), stderr);
    buf_free(&out);
}

static int run(const struct invocation *invocation)
{
    const char *output = option_or(invocation, "output", "stoker.conf");
    struct settings settings;
    struct draft draft = {&settings, .choice = {all_of(invocation, "database"), all_of(invocation, "table")}};
    struct summary summary = {&draft, .path = strcmp(output, "-") == 0 ? NULL : output};
    struct error error;
    bool saved = read_settings(invocation, summary.path, &settings, &error) &&
                 ask_password(&settings, &summary.was_prompted, &error) && make(&draft, &error) &&
                 save(summary.path, buf_slice(&draft.text), &error);
    if (!saved && draft.adoption.others.count > 0)
        print_findings(&draft.adoption);
    int status = saved ? report(invocation, summary) : command_fail(&error);
    draft_free(&draft);
    free(draft.choice.databases.at);
    free(draft.choice.tables.at);
    settings_free(&settings);
    return status;
}

const struct command INIT_COMMAND = {
    "init",
    "write a config from a live schema",
    "Usage: stoker init [OPTION...]\n\n"
    "Writes a commented config that caches each table's rows, without the columns that look like secrets. It takes\n"
    "the database password from $" PASSWORD_VARIABLE ", or asks for it, and the cache's from\n"
    "$" CACHE_PASSWORD_VARIABLE ". It writes neither down.\n\n"
    "      --preset NAME|PATH   write the rules of a known application instead: wordpress, or a file of your own\n"
    "      --adopt              write delete rules for the keys that --memcached or --redis already has\n"
    "      --host HOST          the database server (127.0.0.1)\n"
    "      --port PORT          its port (3306)\n"
    "      --socket PATH        its Unix socket, in place of those\n"
    "      --tls                use TLS, and verify the server's certificate\n"
    "      --tls-ca FILE        the same, trusting this authority and not the system's\n"
    "      --user NAME          the user (stoker)\n"
    "      --database NAME      take only this database; may be repeated\n"
    "      --table [DB.]NAME    take only this table; may be repeated\n"
    "      --memcached ADDRESS  use this memcached, not the embedded store; repeat it for a pool\n"
    "      --redis ADDRESS      use this Redis, not the embedded store\n"
    "      --redis-db NUMBER    its database (0, or 1 for laravel)\n"
    "      --cache-user NAME    the user that goes with the cache's password\n"
    "      --client NAME        the application's cache library or framework, which a pool needs\n"
    "      --prefix TEXT        what it puts before each key (for django and laravel, a new project's)\n"
    "      --listen ADDRESS     the embedded store's (127.0.0.1:11211, or the next free port)\n"
    "      --admin ADDRESS      that of the HTTP status (127.0.0.1:9321, or the next free port)\n"
    "      --state-dir DIR      the daemon's directory (beside the file)\n"
    "      --output FILE        a new file (stoker.conf), or - for standard output\n"
    "      --json               print the summary as JSON\n",
    "host= port= socket= tls tls-ca= user= password= database= table= memcached= redis= redis-db= client= "
    "cache-user= preset= adopt prefix= listen= admin= state-dir= output= json",
    .run = run,
    .config = CONFIG_UNUSED};
