#include "source/fence.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "base/wait.h"

enum { GRACE_MS = 1000, RETRY_MS = 500, SAMPLES_PER_WINDOW = 32, MIN_INTERVAL_MS = 40, MAX_INTERVAL_MS = 250 };
enum { DESCRIBE_MS = GRACE_MS / 2 }; /* so that semi-sync is noticed within the grace of being turned on */

struct fence {
    /* Constant */
    struct server source;
    struct login login;
    bool is_reader;
    int interval_ms;
    struct thread thread;

    /* The fence's thread */
    struct sql *sql;
    struct server server;
    int64_t described_ms;
    struct sql *source_sql;     /* only for a reader in the source's Galera cluster */
    struct binlog_offset shown; /* by such a reader, in the source's binlog */

    /* Under the thread's lock */
    struct fence_sample *samples; /* oldest first */
    size_t sample_count;
    struct binlog_offset newest;
    int64_t grace_ms;
    struct last_commit last;
    atomic_bool went_back, is_read_only;
    struct error problem; /* empty text if none */
};

/* MariaDB's snapshot position. Unlike the binlog's end, it moves only once a commit is visible. */
static bool sample_snapshot(struct sql *sql, struct position *position, struct error *error)
{
    MYSQL_RES *result = sql_query(sql, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'", error);
    const char *file = "", *offset = "0";
    for (MYSQL_ROW row; result && (row = mysql_fetch_row(result));)
        *(strcasestr(row[0], "file") ? &file : &offset) = row[1];
    position_move(position, slice_of(file), strtoull(offset, NULL, 10));
    mysql_free_result(result);
    return result != NULL;
}

static bool sample_replica_gtids(struct sql *sql, struct position *position, struct error *error)
{
    struct buf text = {0};
    /* A MariaDB replica's own writes would move gtid_current_pos ahead of what it has applied. */
    bool read = sql_value(sql,
                          sql->mariadb ? "SELECT IF(@@gtid_slave_pos = '', @@gtid_current_pos, @@gtid_slave_pos)"
                                       : "SELECT @@global.gtid_executed",
                          &text, error);
    position->has_gtids = gtid_set_parse(&position->gtids, buf_text(&text), sql->mariadb);
    buf_free(&text);
    return read;
}

bool fence_read_visible(struct sql *sql, struct position *visible, struct error *error)
{
    return (sql->mariadb ? sample_snapshot : sample_replica_gtids)(sql, visible, error);
}

int64_t fence_grace_ms(const struct server *server)
{
    return GRACE_MS + server->semi_sync_ms;
}

bool fence_await(struct sql *sql, const struct position *position, int64_t reached_ms, bool *is_shown,
                 struct error *error)
{
    enum { USUAL_MS = 100 };
    struct position visible = {0};
    *is_shown = !position;
    if (!position || !(sql->mariadb || position->has_gtids)) {
        int64_t left_ms = position ? reached_ms + USUAL_MS - clock_ms() : 0;
        wait_ms(left_ms > 0 ? (int)left_ms : 0);
        return sql_run(sql, "DO 0", error);
    }
    bool asked;
    for (int pause_ms = 1; (asked = fence_read_visible(sql, &visible, error)) && !position_covers(&visible, position) &&
                           clock_ms() < reached_ms + GRACE_MS;
         pause_ms++)
        wait_ms(pause_ms);
    *is_shown = asked && position_covers(&visible, position);
    position_free(&visible);
    return asked;
}

static bool sample_replica_offset(struct fence *fence, struct position *position, struct error *error)
{
    static const char *const old[] = {"Master_Server_Id", "Relay_Master_Log_File", "Exec_Master_Log_Pos"};
    static const char *const new[] = {"Source_Server_Id", "Relay_Source_Log_File", "Exec_Source_Log_Pos"};
    const char *const *headings = fence->sql->version >= 80022 ? new : old;
    MYSQL_RES *channels = server_replica_status(fence->sql, error);
    if (!channels)
        return false;
    for (MYSQL_ROW row; (row = mysql_fetch_row(channels));)
        if (strtoul(sql_field(channels, row, headings[0]), NULL, 10) == fence->source.server_id)
            position_move(position, slice_of(sql_field(channels, row, headings[1])),
                          strtoull(sql_field(channels, row, headings[2]), NULL, 10));
    mysql_free_result(channels);
    return position->file[0] || FAIL(error,
                                     "%s does not replicate straight from the source, and there are no GTIDs "
                                     "to compare: give this reader a lag in place of a host",
                                     fence->login.address.text);
}

static bool sample_source(struct sql *sql, const struct server *source, struct position *position, struct error *error)
{
    return source->mariadb ? sample_snapshot(sql, position, error) : server_end(sql, source, position, error);
}

/*
 * Galera nodes have no position in common, since each may number its GTIDs by itself, or keep no binlog. So this takes
 * the source's position, and waits for the node to catch up with the cluster.
 */
static bool sample_galera_node(struct fence *fence, struct position *position, struct error *error)
{
    if (!fence->source_sql) { /* the wait can outlast a quick timeout */
        sql_close(fence->sql);
        fence->sql = server_connect(&fence->server, SQL_READ_TIMEOUT_S, error);
        fence->source_sql = fence->sql ? server_connect(&fence->source, SQL_QUICK_TIMEOUT_S, error) : NULL;
    }
    bool sampled = fence->source_sql && sample_source(fence->source_sql, &fence->source, position, error) &&
                   (!offset_before(fence->shown, position->at) || cluster_await_galera(fence->sql, error));
    if (sampled)
        fence->shown = position->at;
    return sampled;
}

static void disconnect(struct fence *fence)
{
    sql_close(fence->sql);
    sql_close(fence->source_sql);
    fence->sql = fence->source_sql = NULL;
    fence->shown = (struct binlog_offset){0};
}

static bool keep_connected(struct fence *fence, struct error *error)
{
    bool fresh = !fence->sql;
    if (fresh)
        fence->sql = fence->is_reader ? sql_connect(&fence->login, SQL_QUICK_TIMEOUT_S, error)
                                      : server_connect(&fence->source, SQL_QUICK_TIMEOUT_S, error);
    if (!fence->sql)
        return false;
    if (!fresh && (fence->server.gtids || clock_ms() < fence->described_ms + DESCRIBE_MS))
        return true;
    fence->described_ms = clock_ms();
    return server_describe(fence->sql, &fence->server, error);
}

/* A switchover begins by making the source read-only, and the source may be out of reach a moment later. */
static bool look_for_last_commit(struct fence *fence, struct error *error)
{
    struct server *server = &fence->server;
    bool is_read_only;
    bool asked = server_is_read_only(fence->sql, &is_read_only, error) &&
                 (is_read_only == server->read_only || server_describe(fence->sql, server, error));
    struct last_commit last = {.server = *server};
    asked = asked && (!server->read_only || server->replicating || last_commit_read(&last, fence->sql, error));
    pthread_mutex_lock(&fence->thread.lock);
    if (asked)
        last_commit_copy(&fence->last, &last);
    pthread_mutex_unlock(&fence->thread.lock);
    last_commit_free(&last);
    return asked;
}

static bool take_sample(struct fence *fence, struct fence_sample *sample, struct error *error)
{
    if (!keep_connected(fence, error) ||
        (!fence->is_reader && fence->server.gtids && !look_for_last_commit(fence, error)))
        return false;
    sample->asked_ms = clock_ms();
    sample->grace_ms = fence->is_reader || fence->source.mariadb ? 0 : fence_grace_ms(&fence->server);
    if (!fence->is_reader)
        return sample_source(fence->sql, &fence->server, &sample->position, error);
    sample->everything = strcmp(fence->server.identity, fence->source.identity) == 0;
    if (sample->everything)
        return true;
    if (fence->server.cluster.kind == CLUSTER_GALERA && cluster_is_same(&fence->server.cluster, &fence->source.cluster))
        return sample_galera_node(fence, &sample->position, error);
    return fence->source.gtids && fence->server.gtids ? sample_replica_gtids(fence->sql, &sample->position, error)
                                                      : sample_replica_offset(fence, &sample->position, error);
}

static void run(void *context)
{
    struct fence *fence = context;
    for (int pause_ms = 0; thread_idle(&fence->thread, pause_ms);) {
        struct fence_sample sample = {0};
        struct error error = {0};
        bool taken = take_sample(fence, &sample, &error);
        pthread_mutex_lock(&fence->thread.lock);
        sample.taken_ms = clock_ms();
        fence->problem = error;
        if (taken) {
            *APPEND(fence->samples, fence->sample_count) = sample;
            fence->went_back = fence->went_back || offset_before(sample.position.at, fence->newest);
            fence->newest = sample.position.at;
            fence->is_read_only = fence->server.read_only;
            fence->grace_ms = fence->server.gtids ? 0 : sample.grace_ms;
        }
        pthread_mutex_unlock(&fence->thread.lock);
        if (!taken) {
            position_free(&sample.position);
            disconnect(fence);
        }
        pause_ms = taken ? fence->interval_ms : RETRY_MS;
    }
    disconnect(fence);
}

struct fence *fence_start(const struct server *source, const struct reader_config *reader, int64_t window_ms)
{
    struct fence *fence = xcalloc(1, sizeof *fence);
    int64_t interval_ms = window_ms / SAMPLES_PER_WINDOW;
    fence->source = *source;
    fence->is_reader = reader != NULL;
    fence->is_read_only = source->read_only;
    fence->login = reader ? login_of_reader(reader) : source->login;
    fence->interval_ms = interval_ms < MIN_INTERVAL_MS   ? MIN_INTERVAL_MS
                         : interval_ms > MAX_INTERVAL_MS ? MAX_INTERVAL_MS
                                                         : (int)interval_ms;
    thread_start(&fence->thread, "fence", run, fence);
    return fence;
}

void fence_stop(struct fence *fence)
{
    thread_stop(&fence->thread);
    for (size_t i = 0; i < fence->sample_count; i++)
        position_free(&fence->samples[i].position);
    last_commit_free(&fence->last);
    free(fence->samples);
    free(fence);
}

struct fence_sample *fence_take_samples(struct fence *fence, size_t *count)
{
    pthread_mutex_lock(&fence->thread.lock);
    struct fence_sample *samples = fence->samples;
    *count = fence->sample_count;
    fence->samples = NULL;
    fence->sample_count = 0;
    pthread_mutex_unlock(&fence->thread.lock);
    return samples;
}

bool fence_went_back(const struct fence *fence)
{
    return fence->went_back;
}

bool fence_is_read_only(const struct fence *fence)
{
    return fence->is_read_only;
}

void fence_last_commit(struct fence *fence, struct last_commit *last)
{
    pthread_mutex_lock(&fence->thread.lock);
    last_commit_copy(last, &fence->last);
    pthread_mutex_unlock(&fence->thread.lock);
}

void fence_explain(struct fence *fence, struct buf *out)
{
    pthread_mutex_lock(&fence->thread.lock);
    if (fence->problem.text[0])
        buf_add_text(out, fence->problem.text);
    else if (fence->grace_ms > GRACE_MS)
        buf_printf(out,
                   "without GTIDs, a commit on %s counts as visible only after the semi-sync timeout: turn on "
                   "gtid_mode, or shorten that timeout",
                   fence->login.address.text);
    else
        buf_printf(out, "%s %s does not yet show commits that are in the binlog",
                   fence->is_reader ? "reader" : "source", fence->login.address.text);
    pthread_mutex_unlock(&fence->thread.lock);
}
