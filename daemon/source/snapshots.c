#include "source/snapshots.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/wait.h"
#include "model/tuple.h"
#include "source/fence.h"
#include "source/schema.h"

enum { SLOTS = 4, MAX_ENDS = 256 };
enum { TICK_MS = 50, INTERVAL_MS = 500, WANTED_INTERVAL_MS = 100, RETRY_MS = 1000 };
enum { MAX_AGE_MS = 55000, MAX_AWAIT_MS = 1500 };
/* For the stream to finish with a snapshot that a statement waits for. An online ALTER waits twice. */
enum { LOCK_GRACE_MS = 200 };

struct slot {
    struct snapshot snapshot; /* first, so that a borrowed one leads back to its slot */
    enum { SLOT_FREE, SLOT_OPEN, SLOT_LENT, SLOT_CHANGING } state;
    int64_t began_ms, lent_ms, locked_ms;
    struct buf locked; /* a tuple with the database and the name of each table that it has a lock on, as C strings */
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
    int64_t log_ms, renewed_ms;
    struct sql *prober; /* asks whether a statement waits for a table */

    /* Under the thread's lock. A slot that is lent or changing belongs to whoever made it so. */
    struct slot slots[SLOTS];
    struct position wanted;
    struct binlog_offset reached;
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

/* Chooses the slot for a new snapshot. It replaces the oldest, or the newest if a lagging stream still needs that. */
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

static bool begin(struct snapshots *snapshots, struct snapshot *snapshot, struct error *error)
{
    bool began =
        (snapshot->sql || connect_slot(&snapshots->server, snapshot, error)) &&
        (snapshots->server.mariadb ? begin_on_mariadb(snapshot, error) : begin_on_mysql(snapshots, snapshot, error));
    if (!began)
        disconnect(snapshot);
    return began;
}

/* A read queues behind a statement that waits for its table. If the server cannot be asked, one may be waiting. */
static bool is_waited_for(struct snapshots *snapshots, struct slice tables)
{
    struct error error;
    if (!snapshots->prober)
        snapshots->prober = server_connect(&snapshots->server, SQL_QUICK_TIMEOUT_S, &error);
    bool is_locked = false;
    for (struct slice database, name;
         snapshots->prober && !is_locked && tuple_next(&tables, &database) && tuple_next(&tables, &name);)
        is_locked = schema_is_locked(snapshots->prober, database.data, name.data);
    if (snapshots->prober && !is_locked && mysql_errno(snapshots->prober->mysql)) {
        sql_close(snapshots->prober);
        snapshots->prober = NULL;
    }
    return is_locked || !snapshots->prober;
}

static void forget_locks(struct slot *slot)
{
    slot->locked.size = 0;
    slot->snapshot.deadline_ms = INT64_MAX;
}

/* These three are called with the thread's lock, and release it while they wait for the server. */

static void renew(struct snapshots *snapshots, struct slot *slot)
{
    struct snapshot *snapshot = &slot->snapshot;
    struct error error;
    bool was_connected = snapshot->sql != NULL;
    slot->state = SLOT_CHANGING;
    forget_locks(slot);
    pthread_mutex_unlock(&snapshots->thread.lock);
    bool began = begin(snapshots, snapshot, &error) || (was_connected && begin(snapshots, snapshot, &error));
    if (!began && !snapshots->thread.stopping && sql_error_is_from_server(&error) && log_due(&snapshots->log_ms))
        log_warn("cannot open a snapshot, so a foreign-key cascade may cost a resync: %s", error.text);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = began ? SLOT_OPEN : SLOT_FREE;
    slot->began_ms = clock_ms();
    snapshots->is_failing = !began;
}

static void end(struct snapshots *snapshots, struct slot *slot)
{
    slot->state = SLOT_CHANGING;
    forget_locks(slot);
    pthread_mutex_unlock(&snapshots->thread.lock);
    if (!sql_run(slot->snapshot.sql, "ROLLBACK", &(struct error){0}))
        disconnect(&slot->snapshot);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = SLOT_FREE;
}

/*
 * Gives the snapshot a deadline if a statement waits for one of its tables, and has another begin at once. Writers
 * queue behind that statement too, so the new snapshot is from before their cascades.
 */
static void probe(struct snapshots *snapshots, struct slot *slot)
{
    struct buf tables = {0};
    int64_t asked_ms = clock_ms();
    buf_add_slice(&tables, buf_slice(&slot->locked));
    pthread_mutex_unlock(&snapshots->thread.lock);
    bool is_in_the_way = is_waited_for(snapshots, buf_slice(&tables));
    pthread_mutex_lock(&snapshots->thread.lock);
    buf_free(&tables);
    if (is_in_the_way && slot->locked.size > 0) {
        slot->snapshot.deadline_ms = asked_ms + LOCK_GRACE_MS;
        snapshots->renewed_ms = INT32_MIN;
    }
}

static bool has_wanted(struct snapshots *snapshots)
{
    const struct slot *newest = find_newest(snapshots, NULL);
    return newest && position_covers(&newest->snapshot.visible, &snapshots->wanted);
}

/* A snapshot with a lock is kept only while the stream uses it. */
static void end_spent(struct snapshots *snapshots)
{
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++) {
        int64_t now_ms = clock_ms();
        if (slot->state == SLOT_OPEN &&
            (now_ms >= slot->began_ms + MAX_AGE_MS || now_ms >= slot->snapshot.deadline_ms ||
             (slot->locked.size > 0 && slot != find_current(snapshots) && now_ms >= slot->lent_ms + TICK_MS)))
            end(snapshots, slot);
    }
}

static void tick(struct snapshots *snapshots)
{
    for (struct slot *slot = snapshots->slots; slot < snapshots->slots + SLOTS; slot++) {
        end_spent(snapshots);
        if (is_open(slot) && slot->locked.size > 0 && clock_ms() >= slot->locked_ms + TICK_MS &&
            slot->snapshot.deadline_ms == INT64_MAX)
            probe(snapshots, slot);
    }
    int64_t interval_ms = snapshots->is_failing ? RETRY_MS : has_wanted(snapshots) ? INTERVAL_MS : WANTED_INTERVAL_MS;
    struct slot *slot = clock_ms() >= snapshots->renewed_ms + interval_ms ? choose_slot(snapshots) : NULL;
    if (slot) {
        snapshots->renewed_ms = clock_ms();
        renew(snapshots, slot);
    }
}

static void run(void *context)
{
    struct snapshots *snapshots = context;
    do {
        pthread_mutex_lock(&snapshots->thread.lock);
        tick(snapshots);
        pthread_mutex_unlock(&snapshots->thread.lock);
    } while (thread_idle(&snapshots->thread, TICK_MS));
    for (size_t i = 0; i < SLOTS; i++)
        disconnect(&snapshots->slots[i].snapshot);
    sql_close(snapshots->prober);
}

struct snapshots *snapshots_start(const struct server *server)
{
    struct snapshots *snapshots = xcalloc(1, sizeof *snapshots);
    snapshots->server = *server;
    snapshots->renewed_ms = INT32_MIN;
    thread_start(&snapshots->thread, "snapshots", run, snapshots);
    return snapshots;
}

void snapshots_stop(struct snapshots *snapshots)
{
    if (!snapshots)
        return;
    thread_stop(&snapshots->thread);
    for (size_t i = 0; i < SLOTS; i++) {
        position_free(&snapshots->slots[i].snapshot.visible);
        buf_free(&snapshots->slots[i].locked);
    }
    position_free(&snapshots->wanted);
    free(snapshots);
}

bool snapshots_are_of(const struct snapshots *snapshots, const struct server *server)
{
    const struct server *own = &snapshots->server;
    return server_is(server, own->identity) && !server_has_restarted(server, own) &&
           strcmp(server->login.address.text, own->login.address.text) == 0 && server->gtids == own->gtids &&
           server->semi_sync_ms == own->semi_sync_ms;
}

void snapshots_want(struct snapshots *snapshots, const struct position *position)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    position_copy(&snapshots->wanted, position);
    snapshots->is_failing = false;
    bool is_there = has_wanted(snapshots);
    pthread_mutex_unlock(&snapshots->thread.lock);
    if (!is_there)
        thread_wake(&snapshots->thread);
}

static bool is_awaited(struct snapshots *snapshots)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    bool is_over = snapshots->is_failing || has_wanted(snapshots);
    pthread_mutex_unlock(&snapshots->thread.lock);
    return !is_over;
}

void snapshots_await(struct snapshots *snapshots)
{
    for (int64_t end_ms = clock_ms() + MAX_AWAIT_MS; is_awaited(snapshots) && clock_ms() < end_ms && wait_ms(1);)
        continue;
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

/* Lends the newest snapshot that lacks the commit at `lacked`, if that is not NULL, provided it shows `position`. */
static struct snapshot *lend(struct snapshots *snapshots, const struct position *position,
                             const struct binlog_offset *lacked)
{
    pthread_mutex_lock(&snapshots->thread.lock);
    struct slot *slot = find_newest(snapshots, lacked);
    if (slot && (!position_covers(&slot->snapshot.visible, position) || clock_ms() >= slot->snapshot.deadline_ms))
        slot = NULL;
    if (slot) {
        slot->state = SLOT_LENT;
        slot->lent_ms = clock_ms();
    }
    if (lacked)
        snapshots->reached = *lacked;
    pthread_mutex_unlock(&snapshots->thread.lock);
    return slot ? &slot->snapshot : NULL;
}

struct snapshot *snapshots_borrow(struct snapshots *snapshots, const struct position *position,
                                  struct binlog_offset commit)
{
    return lend(snapshots, position, &commit);
}

/* A semi-synchronous commit may stay invisible until stoker has acknowledged it, so that is not waited for. */
struct snapshot *snapshots_borrow_later(struct snapshots *snapshots, const struct position *commit)
{
    snapshots_want(snapshots, commit);
    if (snapshots->server.semi_sync_ms == 0)
        snapshots_await(snapshots);
    return lend(snapshots, commit, NULL);
}

static bool has_lock(const struct slot *slot, const struct table *table)
{
    for (struct slice rest = buf_slice(&slot->locked), database, name;
         tuple_next(&rest, &database) && tuple_next(&rest, &name);)
        if (strcmp(database.data, table->database) == 0 && strcmp(name.data, table->name) == 0)
            return true;
    return false;
}

void snapshots_note_read(struct snapshots *snapshots, struct snapshot *snapshot, const struct table *table)
{
    struct slot *slot = (struct slot *)snapshot;
    pthread_mutex_lock(&snapshots->thread.lock);
    if (slot->locked.size == 0)
        slot->locked_ms = clock_ms();
    if (!has_lock(slot, table)) {
        tuple_add(&slot->locked, (struct slice){table->database, strlen(table->database) + 1});
        tuple_add(&slot->locked, (struct slice){table->name, strlen(table->name) + 1});
    }
    pthread_mutex_unlock(&snapshots->thread.lock);
}

void snapshots_return(struct snapshots *snapshots, struct snapshot *snapshot, bool has_failed)
{
    struct slot *slot = (struct slot *)snapshot;
    if (has_failed ||
        !(snapshots->server.mariadb || sql_run(snapshot->sql, "ROLLBACK TO unlocked", &(struct error){0})))
        disconnect(snapshot);
    pthread_mutex_lock(&snapshots->thread.lock);
    slot->state = snapshot->sql ? SLOT_OPEN : SLOT_FREE;
    if (!snapshots->server.mariadb)
        forget_locks(slot);
    pthread_mutex_unlock(&snapshots->thread.lock);
}
