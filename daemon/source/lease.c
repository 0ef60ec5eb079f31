#include "source/lease.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "base/wakeup.h"

#define OPENING "DO SLEEP(0.25) /* "
#define CLOSING " */"
#define LOCK_NAME "CONCAT('stoker:', %L)"

enum { POLL_MS = 200, CHOOSE_MS = 2000 };

struct lease {
    const struct config *config;
    char *checkpoint_path;
    char current[SERVER_IDENTITY_SIZE]; /* the server to prefer among equals */
    int wakeup;
    struct thread thread;
    struct sql *sql;
    struct buf former_checkpoint;

    _Atomic int64_t until_ms;
    atomic_bool lost;

    /* Under the thread's lock */
    struct lease_status status;
};

static void publish(struct lease *lease, const struct lease_status *status)
{
    pthread_mutex_lock(&lease->thread.lock);
    lease->status = *status;
    pthread_mutex_unlock(&lease->thread.lock);
    wakeup_signal(lease->wakeup);
}

static bool read_former_checkpoint(struct lease *lease, struct error *error)
{
    struct buf statement = {0};
    bool asked = sql_valuef(lease->sql, &statement, error,
                            "SELECT INFO FROM information_schema.PROCESSLIST WHERE ID = IS_USED_LOCK(" LOCK_NAME ")",
                            lease->config->standby);
    if (slice_starts(buf_slice(&statement), slice_of(OPENING)) && statement.size > strlen(OPENING CLOSING)) {
        lease->former_checkpoint.size = 0;
        buf_add(&lease->former_checkpoint, statement.data + strlen(OPENING), statement.size - strlen(OPENING CLOSING));
    }
    buf_free(&statement);
    return asked;
}

enum { SCORE_CURRENT = 1, SCORE_HELD = 2, SCORE_RANK = 4, SCORE_PRIMARY = SERVER_BEST_RANK * SCORE_RANK };

/* Of equally good servers, the group is on the one that has its lock. */
static int score(const void *context, struct sql *sql, const struct server *server, struct error *error)
{
    const struct lease *lease = context;
    struct buf holder = {0};
    int points = -1;
    if (sql_valuef(sql, &holder, error, "SELECT IS_USED_LOCK(" LOCK_NAME ")", lease->config->standby))
        points = SCORE_RANK * server_rank(server) + (holder.size ? SCORE_HELD : 0) +
                 (server_is(server, lease->current) ? SCORE_CURRENT : 0);
    buf_free(&holder);
    return points;
}

/* The best server is chosen anew every so often, as it changes in a failover. */
static void contend(struct lease *lease, struct lease_status *status)
{
    struct server server;
    struct buf answer = {0};
    struct error error = {0};
    int enough = SCORE_PRIMARY + (status->saw_holder ? SCORE_CURRENT : SCORE_HELD);
    lease->sql = server_choose_by(lease->config, (struct server_preference){score, lease, enough}, &server, &error);
    bool going = lease->sql && sql_run(lease->sql, "SET wait_timeout = 5", &error);
    if (going) {
        status->server = server;
        memcpy(lease->current, server.identity, sizeof lease->current);
    }
    for (int64_t end_ms = clock_ms() + CHOOSE_MS; going && !status->acquired && clock_ms() < end_ms;) {
        int64_t asked_ms = clock_ms();
        going = sql_valuef(lease->sql, &answer, &error, "SELECT GET_LOCK(" LOCK_NAME ", 0)", lease->config->standby);
        status->acquired = going && slice_is(buf_slice(&answer), "1");
        status->saw_holder = status->saw_holder || (going && !status->acquired);
        status->problem.text[0] = '\0';
        lease->until_ms = status->acquired ? asked_ms + LEASE_MS : 0;
        if (going)
            publish(lease, status);
        going = going &&
                (status->acquired || (read_former_checkpoint(lease, &error) && thread_idle(&lease->thread, POLL_MS)));
    }
    if (!going) {
        status->problem = error;
        publish(lease, status);
    }
    buf_free(&answer);
}

static bool renew(struct lease *lease, struct error *error)
{
    struct buf checkpoint = {0}, statement = {0};
    bool shows =
        file_read(lease->checkpoint_path, LEASE_MAX_SHOWN, &checkpoint) && !slice_has(buf_slice(&checkpoint), '*');
    buf_printf(&statement, OPENING "%s" CLOSING, shows ? buf_text(&checkpoint) : "");
    int64_t sent_ms = clock_ms();
    bool renewed = sql_run(lease->sql, buf_text(&statement), error) &&
                   (lease_holds(lease) || FAIL(error, "it could not be renewed in time"));
    if (renewed)
        lease->until_ms = sent_ms + LEASE_MS;
    buf_free(&checkpoint);
    buf_free(&statement);
    return renewed;
}

static void run(void *context)
{
    struct lease *lease = context;
    struct lease_status status = {0};
    for (int pause_ms = 0; !status.acquired && thread_idle(&lease->thread, pause_ms); pause_ms = POLL_MS) {
        sql_close(lease->sql);
        contend(lease, &status);
    }
    while (status.acquired && renew(lease, &status.problem))
        continue;
    lease->lost = true;
    publish(lease, &status);
    sql_close(lease->sql);
}

struct lease *lease_start(const struct config *config, const char *checkpoint_path, const char *followed, int wakeup)
{
    struct lease *lease = xcalloc(1, sizeof *lease);
    lease->config = config;
    lease->checkpoint_path = xstrdup(checkpoint_path);
    snprintf(lease->current, sizeof lease->current, "%s", followed);
    lease->wakeup = wakeup;
    thread_start(&lease->thread, "lease", run, lease);
    return lease;
}

void lease_stop(struct lease *lease)
{
    if (!lease)
        return;
    thread_stop(&lease->thread);
    buf_free(&lease->former_checkpoint);
    free(lease->checkpoint_path);
    free(lease);
}

bool lease_holds(struct lease *lease)
{
    int64_t until_ms = lease->until_ms;
    if (until_ms && clock_ms() >= until_ms)
        lease->lost = true;
    return until_ms && !lease->lost;
}

void lease_get_status(struct lease *lease, struct lease_status *status)
{
    pthread_mutex_lock(&lease->thread.lock);
    *status = lease->status;
    pthread_mutex_unlock(&lease->thread.lock);
}

struct slice lease_former_checkpoint(const struct lease *lease)
{
    return buf_slice(&lease->former_checkpoint);
}
