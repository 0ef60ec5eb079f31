#include "source/snapshots.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/wait.h"
#include "source/fence.h"

enum { SLOTS = 4, MAX_ENDS = 256 };
enum { INTERVAL_MS = 500, BUSY_INTERVAL_MS = 250, WANTED_INTERVAL_MS = 100, RETRY_MS = 1000 };
enum { MAX_AGE_MS = 55000, MAX_LOCK_MS = 800, MAX_LOAN_MS = 700, MAX_OVERRUN_MS = 100, MAX_AWAIT_MS = 1000 };

struct slot {
    struct snapshot snapshot; /* first, so that a borrowed one leads back to its slot */
    enum { SLOT_FREE, SLOT_OPEN, SLOT_LENT, SLOT_CHANGING } state;
    int64_t began_ms, expires_ms;
};

struct snapshots {
    struct server server;
    struct thread thread;

    /* The thread's own: the binlog's recent ends, oldest first. Only MySQL needs them. */
    struct binlog_end {
        struct binlog_offset at;
        int64_t seen_ms;
    } ends[MAX_ENDS];
    size_t end_count;
    int64_t log_ms;

    /* Under the thread's lock. A slot that is lent or changing belongs to whoever made it so. */
    struct slot slots[SLOTS];
    struct position wanted;
    struct binlog_offset reached;
    int64_t lent_ms;
    bool is_failing;
};

static bool is_open(const struct slot *slot)
{
    return slot->state == SLOT_OPEN || slot->state == SLOT_LENT;
}

/* The newest open snapshot whose end lies before `limit`, or the newest of all if that is NULL. */
static struct slot *find_newest(struct snapshots *snapshots, const struct binlog_offset *limit)
{
    struct slot *newest = NULL;
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++)
        if (is_open(slot) && (!limit || offset_before(slot->snapshot.end, *limit)) &&
            (!newest || slot->began_ms > newest->began_ms))
            newest = slot;
    return newest;
}

static struct slot *find_oldest(struct snapshots *snapshots)
{
    struct slot *oldest = NULL;
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++)
        if (is_open(slot) && (!oldest || slot->began_ms < oldest->began_ms))
            oldest = slot;
    return oldest;
}

/* The snapshot that a cascade in the stream's next transaction would use, or else the first that one could. */
static struct slot *find_current(struct snapshots *snapshots)
{
    struct binlog_offset next = {snapshots->reached.file_number, snapshots->reached.offset + 1};
    struct slot *current = find_newest(snapshots, &next);
    return current ? current : find_oldest(snapshots);
}

/* A stream that lags still needs the oldest snapshot, and then the newest makes way instead. */
static struct slot *choose_slot(struct snapshots *snapshots)
{
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++)
        if (slot->state == SLOT_FREE)
            return slot;
    struct slot *oldest = find_oldest(snapshots);
    struct slot *chosen = oldest == find_current(snapshots) ? find_newest(snapshots, NULL) : oldest;
    return chosen->state == SLOT_LENT ? NULL : chosen;
}

static void note_end(struct snapshots *snapshots, struct binlog_offset at)
{
    if (snapshots->end_count < MAX_ENDS)
        snapshots->ends[snapshots->end_count++] = (struct binlog_end){at, clock_ms()};
}

/* Without GTIDs, MySQL cannot say which commits it shows. Then a commit counts as visible once it is old enough. */
static struct binlog_offset find_old_end(struct snapshots *snapshots, int64_t now_ms)
{
    int64_t limit_ms = now_ms - fence_grace_ms(&snapshots->server);
    size_t old = 0;
    while (old < snapshots->end_count && snapshots->ends[old].seen_ms <= limit_ms)
        old++;
    if (old == 0)
        return (struct binlog_offset){0};
    snapshots->end_count -= old - 1;
    memmove(snapshots->ends, snapshots->ends + old - 1, snapshots->end_count * sizeof *snapshots->ends);
    return snapshots->ends[0].at;
}

static bool begin_transaction(struct sql *sql, struct error *error)
{
    return sql_run(sql, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", error);
}

/* Inside such a transaction, MariaDB tells its exact position. */
static bool begin_on_mariadb(struct snapshot *snapshot, struct error *error)
{
    bool began =
        begin_transaction(snapshot->sql, error) && fence_read_visible(snapshot->sql, &snapshot->visible, error);
    snapshot->end = snapshot->visible.at;
    return began;
}

static bool begin_on_mysql(struct snapshots *snapshots, struct snapshot *snapshot, struct error *error)
{
    struct position end = {0};
    struct binlog_offset old_end = find_old_end(snapshots, clock_ms());
    bool began = (!snapshots->server.gtids || fence_read_visible(snapshot->sql, &snapshot->visible, error)) &&
                 begin_transaction(snapshot->sql, error) && sql_run(snapshot->sql, "SAVEPOINT unlocked", error) &&
                 server_end(snapshot->sql, &snapshots->server, &end, error);
    if (began) {
        note_end(snapshots, end.at);
        position_move(&snapshot->visible, slice_of(end.file), 0);
        snapshot->visible.at = old_end;
        snapshot->end = end.at;
    }
    position_free(&end);
    return began;
}

/* The server closes a connection that stays silent for a minute, which ends its snapshot even if stoker is frozen. */
static bool connect_slot(const struct server *server, struct snapshot *snapshot, struct error *error)
{
    return (snapshot->sql = server_connect(server, SQL_QUICK_TIMEOUT_S, error)) &&
           sql_wait_briefly(snapshot->sql, true, error) && sql_run(snapshot->sql, "SET wait_timeout = 60", error) &&
           sql_run(snapshot->sql, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", error);
}

static void disconnect(struct snapshot *snapshot)
{
    sql_close(snapshot->sql);
    snapshot->sql = NULL;
}

/* These two are called with the lock, and release it while they wait for the server. */

static void renew(struct snapshots *snapshots, struct slot *slot)
{
    struct snapshot *snapshot = &slot->snapshot;
    struct error error;
    slot->state = SLOT_CHANGING;
    pthread_mutex_unlock(&snapshots->thread.lock);
    bool began =
        (snapshot->sql || connect_slot(&snapshots->server, snapshot, &error)) &&
        (snapshots->server.mariadb ? begin_on_mariadb(snapshot, &error) : begin_on_mysql(snapshots, snapshot, &error));
    if (!began)
        disconnect(snapshot);
    if (!began && !snapshots->thread.stopping && sql_error_is_from_server(&error) && log_due(&snapshots->log_ms))
        log_warn("cannot open a snapshot, so a foreign-key cascade may cost a resync: %s", error.text);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = began ? SLOT_OPEN : SLOT_FREE;
    slot->began_ms = clock_ms();
    slot->expires_ms = slot->began_ms + MAX_AGE_MS;
    snapshots->is_failing = !began;
}

static void end(struct snapshots *snapshots, struct slot *slot)
{
    slot->state = SLOT_CHANGING;
    pthread_mutex_unlock(&snapshots->thread.lock);
    if (!sql_run(slot->snapshot.sql, "ROLLBACK", &(struct error){0}))
        disconnect(&slot->snapshot);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = SLOT_FREE;
}

static bool has_wanted(struct snapshots *snapshots)
{
    const struct slot *newest = find_newest(snapshots, NULL);
    return newest && position_covers(&newest->snapshot.visible, &snapshots->wanted);
}

static int64_t choose_interval_ms(struct snapshots *snapshots, int64_t now_ms)
{
    bool is_busy = snapshots->server.mariadb && now_ms < snapshots->lent_ms + MAX_LOCK_MS;
    return snapshots->is_failing    ? RETRY_MS
           : !has_wanted(snapshots) ? WANTED_INTERVAL_MS
           : is_busy                ? BUSY_INTERVAL_MS
                                    : INTERVAL_MS;
}

/* Returns the time until it has more to do. */
static int64_t tick(struct snapshots *snapshots, int64_t *renewed_ms)
{
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++)
        if (slot->state == SLOT_OPEN && clock_ms() >= slot->expires_ms)
            end(snapshots, slot);
    int64_t now_ms = clock_ms();
    if (now_ms >= *renewed_ms + choose_interval_ms(snapshots, now_ms)) {
        struct slot *slot = choose_slot(snapshots);
        *renewed_ms = now_ms;
        if (slot)
            renew(snapshots, slot);
    }
    int64_t due_ms = *renewed_ms + choose_interval_ms(snapshots, now_ms);
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++)
        if (slot->state == SLOT_OPEN && slot->expires_ms < due_ms)
            due_ms = slot->expires_ms;
    return due_ms - clock_ms();
}

static void run(void *context)
{
    struct snapshots *snapshots = context;
    int64_t renewed_ms = INT32_MIN;
    for (int64_t pause_ms = 0; thread_idle(&snapshots->thread, pause_ms > 0 ? (int)pause_ms : 0);) {
        pthread_mutex_lock(&snapshots->thread.lock);
        pause_ms = tick(snapshots, &renewed_ms);
        pthread_mutex_unlock(&snapshots->thread.lock);
    }
    for (size_t i = 0; i < SLOTS; i++)
        disconnect(&snapshots->slots[i].snapshot);
}

struct snapshots *snapshots_start(const struct server *server)
{
    struct snapshots *snapshots = xcalloc(1, sizeof *snapshots);
    snapshots->server = *server;
    snapshots->lent_ms = INT32_MIN;
    thread_start(&snapshots->thread, "snapshots", run, snapshots);
    return snapshots;
}

void snapshots_stop(struct snapshots *snapshots)
{
    if (!snapshots)
        return;
    thread_stop(&snapshots->thread);
    for (size_t i = 0; i < SLOTS; i++)
        position_free(&snapshots->slots[i].snapshot.visible);
    position_free(&snapshots->wanted);
    free(snapshots);
}

void snapshots_want(struct snapshots *snapshots, const struct position *position)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    position_copy(&snapshots->wanted, position);
    bool is_there = has_wanted(snapshots);
    pthread_mutex_unlock(&snapshots->thread.lock);
    if (!is_there)
        thread_wake(&snapshots->thread);
}

/* MySQL without GTIDs counts as showing a position only a second later, so there any snapshot will do. */
void snapshots_await(struct snapshots *snapshots)
{
    bool is_over = false;
    for (int64_t end_ms = clock_ms() + MAX_AWAIT_MS; !is_over && clock_ms() < end_ms && wait_ms(1);) {
        pthread_mutex_lock(&snapshots->thread.lock);
        bool is_exact = snapshots->server.mariadb || snapshots->wanted.has_gtids;
        is_over = snapshots->is_failing || (is_exact ? has_wanted(snapshots) : find_newest(snapshots, NULL) != NULL);
        pthread_mutex_unlock(&snapshots->thread.lock);
    }
}

bool snapshots_show(struct snapshots *snapshots, struct binlog_offset at, const struct position *position)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    snapshots->reached = at;
    const struct slot *oldest = find_oldest(snapshots);
    bool shows = oldest && position_covers(&oldest->snapshot.visible, position);
    pthread_mutex_unlock(&snapshots->thread.lock);
    return shows;
}

struct snapshot *snapshots_borrow(struct snapshots *snapshots, const struct position *position,
                                  struct binlog_offset commit)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    struct slot *slot = find_newest(snapshots, &commit);
    if (slot && !position_covers(&slot->snapshot.visible, position))
        slot = NULL;
    if (slot) {
        slot->state = SLOT_LENT;
        snapshots->lent_ms = clock_ms();
        if (snapshots->server.mariadb && snapshots->lent_ms + MAX_LOCK_MS < slot->expires_ms)
            slot->expires_ms = snapshots->lent_ms + MAX_LOCK_MS;
        int64_t left_ms = slot->expires_ms + MAX_OVERRUN_MS - snapshots->lent_ms;
        slot->snapshot.deadline_ms = snapshots->lent_ms + (left_ms < MAX_LOAN_MS ? left_ms : MAX_LOAN_MS);
    }
    pthread_mutex_unlock(&snapshots->thread.lock);
    return slot ? &slot->snapshot : NULL;
}

void snapshots_return(struct snapshots *snapshots, struct snapshot *snapshot, bool has_failed)
{
    struct slot *slot = (struct slot *)snapshot;
    if (has_failed ||
        !(snapshots->server.mariadb || sql_run(snapshot->sql, "ROLLBACK TO unlocked", &(struct error){0})))
        disconnect(snapshot);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = snapshot->sql ? SLOT_OPEN : SLOT_FREE;
    pthread_mutex_unlock(&snapshots->thread.lock);
    if (snapshots->server.mariadb)
        thread_wake(&snapshots->thread);
}
