#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/log.h"
#include "cli/command.h"

/* Before any thread starts, so that each inherits the mask. */
static int catch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* The usual soft limit of 1,024 would cap the embedded store's clients. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int run(const struct invocation *invocation)
{
    const struct config *config = invocation->config;
    struct engine engine;
    struct admin *admin = NULL;
    struct error error;
    int signals = catch_signals();
    raise_file_limit();
    log_use_json(config->logs_json);
    log_info("stoker " STOKER_VERSION " starts");
    bool ran = engine_open(&engine, config, invocation->rules, signals, &error) &&
               (config->admin.count == 0 || (admin = admin_start(&config->admin.at[0], &engine, &error))) &&
               engine_run(&engine, &error);
    admin_stop(admin);
    engine_close(&engine);
    close(signals);
    return ran ? EXIT_SUCCESS : command_fail(&error);
}

const struct command RUN_COMMAND = {
    "run", "follow the binlog and keep the caches right",
    "Usage: stoker run -c FILE\n\n"
    "Follows the binlog and keeps the caches right, in the foreground. SIGTERM drains and exits 0.\n\n"
    "  -c, --config FILE  the config file\n",
    "", .run = run};
