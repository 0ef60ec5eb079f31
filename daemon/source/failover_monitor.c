#include "source/failover_monitor.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "source/successor.h"

enum { INTERVAL_MS = 2000 };
enum { HURRIED_INTERVAL_MS = 100, HURRY_MS = 60000 }; /* after the followed server has become read-only */

struct failover_monitor {
    const struct config *config;
    struct server followed;
    struct thread thread;
    struct unlogged_search search;
    int64_t log_ms, searched_ms;
    struct successor_search successors;

    bool is_read_only; /* the owner's */
    _Atomic int64_t hurries_until_ms;
    atomic_bool saw_fragile;

    /* Under the thread's lock */
    enum failover_finding finding;
    struct error reason;
    char successor[SERVER_IDENTITY_SIZE];
    struct unlogged_signs signs;
    struct unlogged_period period;
};

static void look_for_unlogged(struct failover_monitor *monitor, struct sql *sql)
{
    struct unlogged_signs signs = {0};
    struct error error;
    pthread_mutex_lock(&monitor->thread.lock);
    if (monitor->period.until != monitor->search.period.until)
        monitor->search.period = monitor->period;
    pthread_mutex_unlock(&monitor->thread.lock);
    if (unlogged_look(&monitor->search, sql, &signs, &error)) {
        pthread_mutex_lock(&monitor->thread.lock);
        unlogged_merge(&monitor->signs, &signs);
        pthread_mutex_unlock(&monitor->thread.lock);
    } else if (sql_error_is_from_server(&error) && log_due(&monitor->log_ms)) {
        log_warn("cannot look for changes that are not in the binlog: %s", error.text);
    }
    unlogged_free(&signs);
}

/* Takes in a new assessment of the followed server. */
static enum failover_finding examine(struct failover_monitor *monitor, struct sql *sql, const struct server *server)
{
    monitor->followed = *server;
    monitor->saw_fragile = monitor->saw_fragile || !server->durable;
    if (!server->is_suitable)
        return FAILOVER_REFUSED;
    if (unlogged_has_signs(server) && clock_ms() >= monitor->searched_ms + INTERVAL_MS) {
        monitor->searched_ms = clock_ms();
        look_for_unlogged(monitor, sql);
    }
    return FAILOVER_NONE;
}

/* For when the followed server is not simply the best host. False if it does not answer. */
static bool look_at_followed(struct failover_monitor *monitor, enum failover_finding *finding, struct error *reason)
{
    struct server server = {0};
    struct sql *sql = server_connect(&monitor->followed, SQL_QUICK_TIMEOUT_S, reason);
    bool assessed = sql && server_assess(sql, monitor->config, &server, reason);
    *finding = assessed ? examine(monitor, sql, &server) : FAILOVER_MOVED;
    sql_close(sql);
    return assessed || server.cluster.is_cut_off;
}

/* A new connection each time, so that a name or a proxy that now leads elsewhere shows. False if nothing answered. */
static bool look(struct failover_monitor *monitor, enum failover_finding *finding, struct error *reason)
{
    struct server best;
    struct sql *sql = server_choose(monitor->config, monitor->followed.identity, &best, reason);
    bool is_followed = sql && strcmp(best.identity, monitor->followed.identity) == 0;
    bool stays = is_followed && best.is_suitable;
    bool moves = sql && !is_followed && !best.read_only && server_role(&best) >= server_role(&monitor->followed);
    if (stays) {
        *finding = examine(monitor, sql, &best);
        moves = successor_find(&monitor->successors, monitor->config, sql, &monitor->followed, &best);
    }
    sql_close(sql);
    if (moves) {
        pthread_mutex_lock(&monitor->thread.lock);
        memcpy(monitor->successor, best.identity, sizeof monitor->successor);
        pthread_mutex_unlock(&monitor->thread.lock);
        error_set(reason, ERROR_TRANSIENT, "the primary is now the server at %s", best.login.address.text);
        *finding = FAILOVER_MOVED;
    }
    return stays || moves || look_at_followed(monitor, finding, reason);
}

static void run(void *context)
{
    struct failover_monitor *monitor = context;
    while (thread_idle(&monitor->thread, clock_ms() < monitor->hurries_until_ms ? HURRIED_INTERVAL_MS : INTERVAL_MS)) {
        enum failover_finding finding;
        struct error reason = {0};
        if (!look(monitor, &finding, &reason))
            continue;
        pthread_mutex_lock(&monitor->thread.lock);
        monitor->finding = finding;
        monitor->reason = reason;
        pthread_mutex_unlock(&monitor->thread.lock);
    }
}

struct failover_monitor *failover_monitor_start(const struct config *config, const struct server *followed)
{
    struct failover_monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->config = config;
    monitor->followed = *followed;
    monitor->is_read_only = followed->read_only;
    thread_start(&monitor->thread, "failover", run, monitor);
    return monitor;
}

void failover_monitor_stop(struct failover_monitor *monitor)
{
    if (!monitor)
        return;
    thread_stop(&monitor->thread);
    unlogged_free(&monitor->signs);
    successor_search_free(&monitor->successors);
    free(monitor);
}

void failover_monitor_note_read_only(struct failover_monitor *monitor, bool is_read_only)
{
    if (is_read_only == monitor->is_read_only)
        return;
    monitor->is_read_only = is_read_only;
    monitor->hurries_until_ms = is_read_only ? clock_ms() + HURRY_MS : 0;
    thread_wake(&monitor->thread);
}

bool failover_monitor_saw_durable(struct failover_monitor *monitor)
{
    return !monitor->saw_fragile;
}

enum failover_finding failover_monitor_finding(struct failover_monitor *monitor, struct error *reason, char *successor)
{
    pthread_mutex_lock(&monitor->thread.lock);
    enum failover_finding finding = monitor->finding;
    if (finding == FAILOVER_MOVED)
        memcpy(successor, monitor->successor, sizeof monitor->successor);
    if (finding != FAILOVER_NONE)
        *reason = monitor->reason;
    pthread_mutex_unlock(&monitor->thread.lock);
    return finding;
}

void failover_monitor_take_signs(struct failover_monitor *monitor, struct unlogged_period period,
                                 struct unlogged_signs *signs)
{
    pthread_mutex_lock(&monitor->thread.lock);
    monitor->period = period;
    *signs = monitor->signs;
    monitor->signs = (struct unlogged_signs){0};
    pthread_mutex_unlock(&monitor->thread.lock);
}
