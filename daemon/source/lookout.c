#include "source/lookout.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/thread.h"

enum { INTERVAL_MS = 2000 };

struct lookout {
    const struct config *config;
    struct server followed;
    struct thread thread;
    struct unlogged_search search;
    int64_t log_ms;

    atomic_bool saw_fragile;

    /* Under the thread's lock */
    enum lookout_news news;
    struct error reason;
    struct unlogged_signs signs;
    struct unlogged_period period;
};

static void look_for_unlogged(struct lookout *lookout, struct sql *sql)
{
    struct unlogged_signs signs = {0};
    struct error error;
    pthread_mutex_lock(&lookout->thread.lock);
    if (lookout->period.until != lookout->search.period.until)
        lookout->search.period = lookout->period;
    pthread_mutex_unlock(&lookout->thread.lock);
    if (unlogged_look(&lookout->search, sql, &lookout->followed, &signs, &error)) {
        pthread_mutex_lock(&lookout->thread.lock);
        unlogged_merge(&lookout->signs, &signs);
        pthread_mutex_unlock(&lookout->thread.lock);
    } else if (sql_error_is_from_server(&error) && log_due(&lookout->log_ms)) {
        log_warn("cannot look for changes that are not in the binlog: %s", error.text);
    }
    unlogged_free(&signs);
}

/* Takes in a new assessment of the followed server. */
static enum lookout_news examine(struct lookout *lookout, struct sql *sql, const struct server *server)
{
    lookout->followed = *server;
    lookout->saw_fragile = lookout->saw_fragile || !server->durable;
    if (!server->is_suitable)
        return LOOKOUT_REFUSED;
    if (unlogged_has_signs(server))
        look_for_unlogged(lookout, sql);
    return LOOKOUT_QUIET;
}

/* For when the followed server is not simply the best host. False if it does not answer. */
static bool look_at_followed(struct lookout *lookout, enum lookout_news *news, struct error *reason)
{
    struct server server = {0};
    struct sql *sql = server_connect(&lookout->followed, SQL_QUICK_TIMEOUT_S, reason);
    bool assessed = sql && server_assess(sql, lookout->config, &server, reason);
    *news = assessed ? examine(lookout, sql, &server) : LOOKOUT_MOVED;
    sql_close(sql);
    return assessed || server.cluster.is_cut_off;
}

/* A new connection each time, so that a name or a proxy that now leads elsewhere shows. False if nothing answered. */
static bool look(struct lookout *lookout, enum lookout_news *news, struct error *reason)
{
    struct server best;
    struct sql *sql = server_choose(lookout->config, lookout->followed.identity, &best, reason);
    bool is_followed = sql && strcmp(best.identity, lookout->followed.identity) == 0;
    bool stays = is_followed && best.is_suitable;
    bool moves = sql && !is_followed && !best.read_only && server_role(&best) >= server_role(&lookout->followed);
    if (stays)
        *news = examine(lookout, sql, &best);
    sql_close(sql);
    if (moves) {
        error_set(reason, ERROR_PASSING, "the primary is now the server at %s", best.login.address.text);
        *news = LOOKOUT_MOVED;
    }
    return stays || moves || look_at_followed(lookout, news, reason);
}

static void run(void *context)
{
    struct lookout *lookout = context;
    while (thread_idle(&lookout->thread, INTERVAL_MS)) {
        enum lookout_news news;
        struct error reason = {0};
        if (!look(lookout, &news, &reason))
            continue;
        pthread_mutex_lock(&lookout->thread.lock);
        lookout->news = news;
        lookout->reason = reason;
        pthread_mutex_unlock(&lookout->thread.lock);
    }
}

struct lookout *lookout_start(const struct config *config, const struct server *followed)
{
    struct lookout *lookout = xcalloc(1, sizeof *lookout);
    lookout->config = config;
    lookout->followed = *followed;
    thread_start(&lookout->thread, "lookout", run, lookout);
    return lookout;
}

void lookout_stop(struct lookout *lookout)
{
    if (!lookout)
        return;
    thread_stop(&lookout->thread);
    unlogged_free(&lookout->signs);
    free(lookout);
}

bool lookout_saw_durable(struct lookout *lookout)
{
    return !lookout->saw_fragile;
}

enum lookout_news lookout_news(struct lookout *lookout, struct error *reason)
{
    pthread_mutex_lock(&lookout->thread.lock);
    enum lookout_news news = lookout->news;
    if (news != LOOKOUT_QUIET)
        *reason = lookout->reason;
    pthread_mutex_unlock(&lookout->thread.lock);
    return news;
}

void lookout_take_signs(struct lookout *lookout, struct unlogged_period period, struct unlogged_signs *signs)
{
    pthread_mutex_lock(&lookout->thread.lock);
    lookout->period = period;
    *signs = lookout->signs;
    lookout->signs = (struct unlogged_signs){0};
    pthread_mutex_unlock(&lookout->thread.lock);
}
