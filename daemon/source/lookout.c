#include "source/lookout.h"

#include "base/alloc.h"
#include "base/thread.h"

enum { INTERVAL_MS = 2000 };

struct lookout {
    const struct config *config;
    struct server followed;
    struct thread thread;

    atomic_bool saw_fragile;

    /* Under the thread's lock */
    enum lookout_news news;
    struct error reason;
};

/* A new connection each time, so that a name or a proxy that now leads elsewhere shows. False if nothing answered. */
static bool look(struct lookout *lookout, enum lookout_news *news, struct error *reason)
{
    struct server best;
    struct sql *sql = server_choose(&lookout->config->source, lookout->followed.identity, &best, reason);
    if (!sql)
        return false;
    bool answered = true;
    *news = LOOKOUT_QUIET;
    if (strcmp(best.identity, lookout->followed.identity) == 0) {
        lookout->followed = best;
        lookout->saw_fragile = lookout->saw_fragile || !best.durable;
        if (!server_check(sql, &best, lookout->config, reason)) {
            answered = reason->kind == ERROR_REFUSED;
            *news = LOOKOUT_REFUSED;
        }
    } else if (!best.read_only && server_rank(&best) >= server_rank(&lookout->followed)) {
        error_set(reason, ERROR_PASSING, "the primary is now the server at %s", best.login.address.text);
        *news = LOOKOUT_MOVED;
    }
    sql_close(sql);
    return answered;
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
