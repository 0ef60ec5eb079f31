#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/log.h"
#include "cli/command.h"

/* The usual soft limit of 1,024 would cap the embedded store's clients. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Runs the engine once. On entry `*again` says whether it ran before, and on return whether it should run again. */
static bool run_engine(struct reloader *reloader, struct rules *rules, int signals, bool *again, struct error *error)
{
    struct engine engine;
    struct admin *admin = NULL;
    bool ran = engine_open(&engine, reloader, rules, signals, error);
    engine.standby.ran_before = *again;
    ran = ran && (admin = admin_start(&engine, error)) && engine_run(&engine, error);
    *again = ran && !engine.stop_asked_ms;
    admin_stop(admin);
    engine_close(&engine);
    return ran;
}

/* A daemon that has lost its lock, or has new rules while it stands by, starts afresh. */
static int run(const struct invocation *invocation)
{
    struct reloader reloader;
    struct error error;
    int signals = command_catch_signals(true);
    bool ran, again = false, logs_json = invocation->config->logs_json;
    raise_file_limit();
    mallopt(M_ARENA_MAX, 1); /* each further arena would keep the peak of any read task that had run in it */
    log_use_json(logs_json);
    log_info("stoker " STOKER_VERSION " starts");
    reloader_init(&reloader, invocation->config_path, invocation->config);
    do {
        struct rules rules;
        if (reloader_has_rules(&reloader)) {
            reloader_take(&reloader);
            log_info("reloaded the rules");
        }
        ran = rules_load(&rules, &reloader.config, &error) && run_engine(&reloader, &rules, signals, &again, &error);
        rules_free(&rules);
    } while (ran && again);
    reloader_free(&reloader);
    close(signals);
    if (ran || !logs_json)
        return ran ? EXIT_SUCCESS : command_fail(&error);
    log_error("%s", error.text);
    return command_status(error.kind);
}

const struct command RUN_COMMAND = {
    "run", "follow the binlog and keep the caches right",
    "Usage: stoker run [-c FILE]\n\n"
    "Follows the binlog and keeps the caches right, in the foreground. SIGTERM drains and exits 0.\n"
    "SIGHUP reloads the rules.\n\n"
    "  -c, --config FILE  the config file (stoker.conf)\n",
    "", .run = run};
