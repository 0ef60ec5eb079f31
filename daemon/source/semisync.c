#include "source/semisync.h"

#include "base/alloc.h"
#include "base/thread.h"

enum { INTERVAL_MS = 250 };

/* MySQL has two plugins, whose names say master and slave, or source and replica. */
struct server_info {
    const char *word;
    bool installed, enabled, after_commit;
    uint64_t needed, replicas;
};

static void note(struct server_info *info, struct semisync_state *state, const char *name, const char *value)
{
    const char *end = name + strlen("rpl_semi_sync_master_");
    info->installed = true;
    info->word = strcasestr(name, "source") ? "source" : "master";
    if (strcmp(end, "enabled") == 0)
        info->enabled = strcmp(value, "ON") == 0;
    else if (strcmp(end, "wait_point") == 0)
        info->after_commit = strcmp(value, "AFTER_COMMIT") == 0;
    else if (strncmp(end, "wait_for_", strlen("wait_for_")) == 0)
        info->needed = strtoull(value, NULL, 10);
    else if (strcmp(end, "clients") == 0)
        info->replicas = strtoull(value, NULL, 10);
    else if (strcmp(end, "status") == 0)
        state->waits = strcmp(value, "ON") == 0;
    else if (strcmp(end, "no_tx") == 0)
        state->unacknowledged = strtoull(value, NULL, 10);
}

static bool gather(struct sql *sql, const char *what, struct server_info *info, struct semisync_state *state,
                   struct error *error)
{
    MYSQL_RES *result = sql_queryf(sql, error,
                                   "SHOW GLOBAL %s WHERE Variable_name LIKE 'rpl_semi_sync_master_%%' OR Variable_name "
                                   "LIKE 'rpl_semi_sync_source_%%'",
                                   what);
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));)
        note(info, state, row[0], row[1] ? row[1] : "");
    mysql_free_result(result);
    return result != NULL;
}

/* Unless every replica's acknowledgement is needed, stoker's could stand in for one, and one could for stoker's. */
static void judge(const struct sql *sql, const struct server_info *info, bool attached, struct semisync_state *state)
{
    const char *address = sql->login.address.text, *word = info->installed        ? info->word
                                                           : sql->version < 80026 ? "master"
                                                                                  : "source";
    uint64_t others = info->replicas - (attached && info->replicas > 0);
    if (!info->installed)
        error_set(&state->refusal, ERROR_REFUSED,
                  "sync needs semi-synchronous replication on %s: run INSTALL PLUGIN rpl_semi_sync_%s SONAME "
                  "'semisync_%s.so'",
                  address, word, word);
    else if (!info->enabled || !info->after_commit)
        error_set(&state->refusal, ERROR_REFUSED,
                  "sync needs other settings on %s: SET GLOBAL rpl_semi_sync_%s_wait_point = AFTER_COMMIT, GLOBAL "
                  "rpl_semi_sync_%s_enabled = ON, and put them in its config",
                  address, word, word);
    else if ((state->has_rivals = others >= info->needed))
        error_set(
            &state->refusal, ERROR_REFUSED,
            "%s has another semi-synchronous replica, and stoker's acknowledgement, which is no durable copy, could "
            "stand in for it: %s",
            address,
            sql->mariadb ? "remove sync"
                         : "remove sync, or make the server wait for one more replica than it has besides stoker");
}

bool semisync_ask(struct sql *sql, bool attached, struct semisync_state *state, struct error *error)
{
    struct server_info info = {.needed = 1};
    *state = (struct semisync_state){0};
    if (!gather(sql, "VARIABLES", &info, state, error) || !gather(sql, "STATUS", &info, state, error))
        return false;
    judge(sql, &info, attached, state);
    return true;
}

struct semisync_watch {
    struct server server;
    bool attached;
    struct thread thread;

    /* Under the thread's lock */
    struct semisync_state state;
};

static void run(void *context)
{
    struct semisync_watch *watch = context;
    struct sql *sql = NULL;
    while (thread_idle(&watch->thread, INTERVAL_MS)) {
        struct semisync_state state;
        struct error error;
        sql = sql ? sql : server_connect(&watch->server, SQL_QUICK_TIMEOUT_S, &error);
        if (sql && semisync_ask(sql, watch->attached, &state, &error)) {
            if (watch->server.replicating)
                server_is_read_only(sql, &state.is_replica, &error);
            pthread_mutex_lock(&watch->thread.lock);
            watch->state = state;
            pthread_mutex_unlock(&watch->thread.lock);
        } else {
            sql_close(sql);
            sql = NULL;
        }
    }
    sql_close(sql);
}

struct semisync_watch *semisync_watch_start(const struct server *server, bool attached,
                                            const struct semisync_state *first)
{
    struct semisync_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct semisync_watch){*server, attached, .state = *first};
    thread_start(&watch->thread, "semisync", run, watch);
    return watch;
}

void semisync_watch_stop(struct semisync_watch *watch)
{
    if (!watch)
        return;
    thread_stop(&watch->thread);
    free(watch);
}

void semisync_watch_read(struct semisync_watch *watch, struct semisync_state *state)
{
    pthread_mutex_lock(&watch->thread.lock);
    *state = watch->state;
    pthread_mutex_unlock(&watch->thread.lock);
}
