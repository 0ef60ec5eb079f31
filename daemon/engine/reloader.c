#include "engine/reloader.h"

#include "base/alloc.h"
#include "base/log.h"
#include "check/admission.h"
#include "config/difference.h"

enum { RETRY_MS = 1000 };

void reloader_init(struct reloader *reloader, const char *path, const struct config *first)
{
    *reloader = (struct reloader){path, .config = *first};
}

static void join(struct reloader *reloader)
{
    thread_stop(&reloader->thread);
    reloader->thread = (struct thread){0};
    reloader->running = false;
    reloader->finished = false;
}

static void discard(struct reloader *reloader)
{
    join(reloader);
    config_free(reloader->candidate);
    reloader->candidate = NULL;
}

void reloader_free(struct reloader *reloader)
{
    discard(reloader);
    for (size_t i = 0; i < reloader->loaded_count; i++)
        config_free(reloader->loaded[i]);
    free(reloader->loaded);
    free(reloader->held.hashes);
}

static bool try_rules(struct reloader *reloader, const struct config *config, struct error *error)
{
    struct server server;
    struct sql *sql = server_choose(config, reloader->followed, &server, error);
    sql_close(sql);
    reloader->held.count = 0;
    return sql && admission_try_reload(config, &reloader->config, &server, &reloader->held, error);
}

static bool try_config(struct reloader *reloader, const struct config *config, struct error *error)
{
    const char *setting = config_difference(&reloader->config, config);
    if (setting)
        return MISCONFIGURED(error, "%s has changed, and only rules can be reloaded: restart stoker, or change it back",
                             setting);
    for (int64_t log_ms = 0; !try_rules(reloader, config, error);) {
        if (error->kind == ERROR_TRANSIENT && log_due(&log_ms))
            log_warn("the reload waits, as its rules cannot be checked yet: %s", error->text);
        if (error->kind != ERROR_TRANSIENT || !thread_idle(&reloader->thread, RETRY_MS) || reloader->again)
            return false;
    }
    return true;
}

static void run(void *context)
{
    struct reloader *reloader = context;
    struct config *config = config_load(reloader->path, &reloader->error);
    if (config && try_config(reloader, config, &reloader->error))
        reloader->candidate = config;
    else
        config_free(config);
    reloader->finished = true;
}

void reloader_start(struct reloader *reloader, const char *followed)
{
    if (reloader->config.source.hosts.count == 0) {
        log_info("with no source, there are no rules to reload: a change of the config takes a restart");
        return;
    }
    reloader->again = reloader->running && !reloader->finished;
    if (reloader->finished)
        discard(reloader);
    if (reloader->running)
        return;
    log_info("reloading the rules of %s", reloader->path);
    memmove(reloader->followed, followed, strlen(followed) + 1);
    reloader->running = true;
    thread_start(&reloader->thread, "reload", run, reloader);
}

bool reloader_has_rules(struct reloader *reloader)
{
    if (!reloader->finished || (reloader->candidate && !reloader->again))
        return reloader->finished;
    discard(reloader);
    if (reloader->again) { /* the file may have changed since it was read */
        reloader_start(reloader, reloader->followed);
    } else {
        reloader->problem = reloader->error;
        log_error("keeping the old rules: %s", reloader->problem.text);
    }
    return false;
}

void reloader_take(struct reloader *reloader)
{
    join(reloader);
    reloader->config.rules = reloader->candidate->rules;
    reloader->config.rule_count = reloader->candidate->rule_count;
    *APPEND(reloader->loaded, reloader->loaded_count) = reloader->candidate;
    reloader->candidate = NULL;
    reloader->problem.text[0] = '\0';
}
