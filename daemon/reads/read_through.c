#include "reads/read_through.h"

#include "base/alloc.h"
#include "base/backoff.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/wait.h"
#include "reads/fill_batch.h"
#include "reads/through_keys.h"
#include "source/fence.h"

enum { FIRST_PAUSE_MS = 100, MAX_PAUSE_MS = 2000, FENCE_TRIES = 3, SPARE_READERS = 12 };

struct served_rule {
    struct fill_rule for_store; /* first, so that either pointer leads to the other */
    bool covers_keys;
    struct plan *plan; /* or NULL */
    bool is_usable;    /* that plan can give values, and changes reach them */
    int64_t log_ms;
};

struct reader {
    struct read_through *through;
    struct thread thread;
    struct sql *sql;  /* or NULL */
    uint64_t session; /* in which that was opened */
};

struct read_through {
    const struct config *config;
    const struct cache *cache;
    struct through_keys *keys;
    struct reader *readers;
    size_t reader_count;

    /* The loop changes these under the lock, and so may read them without it. */
    pthread_mutex_t lock;
    struct served_rule **rules; /* by their indexes; NULL for one that does not read through here */
    size_t rule_count;
    struct server server;
    bool is_following, is_behind;
    uint64_t epoch;
    uint64_t session; /* changes when connections and their prepared statements may be out of date */
    uint64_t sequence;
    struct position position;

    /* Under the lock */
    struct backoff backoff; /* between attempts to connect */

    _Atomic uint64_t shown; /* the source shows this transaction, and all before it */
};

/* The readers */

static void disconnect(struct reader *reader)
{
    sql_close(reader->sql);
    reader->sql = NULL;
}

/* While the database is away, one reader tries now and then, and the others fail at once. */
static bool connect_reader(struct reader *reader, struct error *error)
{
    struct read_through *through = reader->through;
    pthread_mutex_lock(&through->lock);
    struct server server = through->server;
    bool may_try = backoff_is_due(&through->backoff, clock_ms());
    if (may_try && through->backoff.pause_ms)
        through->backoff.due_ms = clock_ms() + MAX_PAUSE_MS;
    pthread_mutex_unlock(&through->lock);
    if (!may_try)
        return FAIL(error, "%s could not be reached a moment ago", server.login.address.text);
    reader->sql = server_connect(&server, SQL_QUICK_TIMEOUT_S, error);
    pthread_mutex_lock(&through->lock);
    if (reader->sql)
        backoff_reset(&through->backoff);
    else
        backoff_fail(&through->backoff, clock_ms(), FIRST_PAUSE_MS, MAX_PAUSE_MS);
    pthread_mutex_unlock(&through->lock);
    return reader->sql != NULL;
}

static void note_shown(struct read_through *through, uint64_t sequence)
{
    for (uint64_t shown = through->shown; shown < sequence;)
        if (atomic_compare_exchange_weak(&through->shown, &shown, sequence))
            return;
}

/* Asks the source whether it shows all that the stream has brought. MySQL without GTIDs cannot say. */
static bool update_shown(struct reader *reader, struct error *error)
{
    struct read_through *through = reader->through;
    struct position position = {0}, visible = {0};
    pthread_mutex_lock(&through->lock);
    uint64_t sequence = through->sequence;
    bool can_ask = reader->session == through->session && (reader->sql->mariadb || through->position.has_gtids);
    position_copy(&position, &through->position);
    pthread_mutex_unlock(&through->lock);
    bool asked = true;
    for (int i = 0; can_ask && asked && i < FENCE_TRIES && through->shown < sequence; i++) {
        asked = (i == 0 || wait_ms(1) || FAIL(error, "stoker is stopping")) &&
                fence_read_visible(reader->sql, &visible, error);
        if (asked && position_covers(&visible, &position))
            note_shown(through, sequence);
    }
    position_free(&position);
    position_free(&visible);
    return asked;
}

static bool may_miss_change(const struct read_through *through, const struct fill *fill)
{
    return fill_last_change(fill) > through->shown;
}

/* A value may be kept only if its SELECT sees every change that was applied to the key before the miss. */
static bool decide_keeping(struct reader *reader, const struct fill_batch *batch, struct error *error)
{
    bool is_unsure = false;
    for (size_t i = 0; i < batch->count; i++)
        is_unsure = is_unsure || may_miss_change(reader->through, batch->fills[i]);
    if (is_unsure && !update_shown(reader, error))
        return false;
    for (size_t i = 0; is_unsure && i < batch->count; i++)
        if (may_miss_change(reader->through, batch->fills[i]))
            fill_forgo_keeping(batch->fills[i]);
    return true;
}

static bool try_reading(struct reader *reader, const struct fill_batch *batch, struct error *error)
{
    *error = (struct error){0};
    if (!reader->sql && !connect_reader(reader, error))
        return false;
    bool read = decide_keeping(reader, batch, error) && fill_batch_read(batch, reader->sql, error);
    if (!read && error->code && !sql_error_is_from_server(error))
        disconnect(reader);
    return read;
}

/* The server may have closed a connection that was idle, so its loss earns a second try. */
static bool read_batch(struct reader *reader, const struct fill_batch *batch, struct error *error)
{
    bool was_connected = reader->sql != NULL;
    return try_reading(reader, batch, error) ||
           (was_connected && !reader->sql && clock_ms() < batch->fills[batch->count - 1]->deadline_ms &&
            try_reading(reader, batch, error));
}

/*
 * Returns a reference to the plan by which these fills are read, or NULL. A stream that is behind would overwrite their
 * values with older ones, so those are not kept.
 */
static struct plan *begin_batch(struct reader *reader, struct fill *const *fills, size_t count)
{
    struct read_through *through = reader->through;
    const struct served_rule *rule = (const struct served_rule *)fills[0]->rule;
    pthread_mutex_lock(&through->lock);
    struct plan *plan = rule->for_store.is_readable ? plan_retain(rule->plan) : NULL;
    uint64_t session = through->session;
    bool is_behind = through->is_behind;
    pthread_mutex_unlock(&through->lock);
    if (reader->session != session)
        disconnect(reader);
    reader->session = session;
    for (size_t i = 0; is_behind && i < count; i++)
        fill_forgo_keeping(fills[i]);
    return plan;
}

static void log_failure(struct read_through *through, const struct plan *plan, const struct error *error)
{
    pthread_mutex_lock(&through->lock);
    bool is_due = log_due(&through->rules[plan->rule->index]->log_ms);
    pthread_mutex_unlock(&through->lock);
    if (is_due)
        log_warn("rule \"%s\": a key could not be read through, so its client got a miss: %s", plan->rule->config->name,
                 error->text);
}

static void serve(struct reader *reader, struct fill *const *fills, size_t count)
{
    struct fill_rule *rule = fills[0]->rule;
    struct plan *plan = begin_batch(reader, fills, count);
    if (!plan) {
        rule->failures += count;
        return;
    }
    struct fill *wanted[FILL_MAX_BATCH];
    struct fill_batch batch = {reader->through->cache->config, plan, .fills = wanted};
    struct error error;
    int64_t now_ms = clock_ms();
    for (size_t i = 0; i < count; i++)
        if (now_ms < fills[i]->deadline_ms)
            wanted[batch.count++] = fills[i];
    rule->failures += count - batch.count;
    fill_batch_parse(&batch);
    if (batch.count == 0 || read_batch(reader, &batch, &error)) {
        rule->reads += batch.count;
    } else {
        rule->failures += batch.count;
        log_failure(reader->through, plan, &error);
    }
    buf_free(&batch.tuples);
    plan_release(plan);
}

static void run_reader(void *context)
{
    struct reader *reader = context;
    struct fills *fills = reader->through->cache->fills;
    struct fill *batch[FILL_MAX_BATCH];
    for (size_t count; (count = fills_take(fills, batch, true));) {
        serve(reader, batch, count);
        fills_finish(fills, batch, count);
    }
    disconnect(reader);
}

/* The engine's side */

/* The spare readers serve rules that have no read under way. A reader connects only when it is first needed. */
struct read_through *read_through_new(const struct config *config, const struct cache *cache)
{
    struct read_through *through = xcalloc(1, sizeof *through);
    through->config = config;
    through->cache = cache;
    through->reader_count = (size_t)config->query_connections + SPARE_READERS;
    through->readers = xcalloc(through->reader_count, sizeof *through->readers);
    pthread_mutex_init(&through->lock, NULL);
    for (struct reader *reader = through->readers; reader < through->readers + through->reader_count; reader++) {
        reader->through = through;
        thread_start(&reader->thread, "read-through", run_reader, reader);
    }
    through->keys = through_keys_new(cache);
    return through;
}

static void set_readable(const struct read_through *through, struct served_rule *rule)
{
    if (rule)
        rule->for_store.is_readable = through->is_following && rule->is_usable;
}

void read_through_stop(struct read_through *through)
{
    if (!through)
        return;
    struct position nowhere = {0};
    read_through_set_stream(through, &(struct through_stream){.position = &nowhere}, NULL);
    fills_close(through->cache->fills);
    for (size_t i = 0; i < through->reader_count; i++)
        thread_stop(&through->readers[i].thread);
}

void read_through_free(struct read_through *through)
{
    if (!through)
        return;
    for (size_t i = 0; i < through->rule_count; i++) {
        if (!through->rules[i])
            continue;
        plan_release(through->rules[i]->plan);
        free(through->rules[i]);
    }
    through_keys_free(through->keys);
    position_free(&through->position);
    free(through->rules);
    free(through->readers);
    free(through);
}

static struct served_rule *served_rule_of(const struct read_through *through, uint32_t index)
{
    return index < through->rule_count ? through->rules[index] : NULL;
}

static struct served_rule *add_rule(struct read_through *through, const struct through_rule *from)
{
    struct served_rule *rule = xcalloc(1, sizeof *rule);
    rule->for_store.timeout_ms = from->rule->config->timeout_ms;
    rule->for_store.owner = store_owner_for(from->route.index);
    rule->for_store.is_batched = !from->rule->config->query;
    rule->for_store.max_readers = (unsigned)through->config->query_connections;
    while (through->rule_count <= from->rule->index)
        APPEND(through->rules, through->rule_count);
    return through->rules[from->rule->index] = rule;
}

/* The blanks go after the change, so that a fill that survives them is read by the new plan. */
void read_through_set_rule(struct read_through *through, const struct through_rule *from, bool is_broken)
{
    struct served_rule *rule = served_rule_of(through, from->rule->index);
    bool is_usable = from->can_read && !is_broken;
    if (rule && rule->plan == from->plan && rule->covers_keys == (from->pattern != NULL) &&
        rule->is_usable == is_usable)
        return;
    pthread_mutex_lock(&through->lock);
    bool had_plan = rule && rule->plan; /* otherwise its absences are those of a warm restart */
    rule = rule ? rule : add_rule(through, from);
    plan_release(rule->plan);
    rule->covers_keys = from->pattern != NULL;
    rule->plan = plan_retain(from->plan);
    rule->is_usable = is_usable;
    set_readable(through, rule);
    pthread_mutex_unlock(&through->lock);
    through_keys_set(through->keys, from->rule->index, from->pattern, &rule->for_store);
    (had_plan ? store_forget_blanks : store_forget_placeholders)(through->cache->store);
}

void read_through_set_stream(struct read_through *through, const struct through_stream *stream,
                             const struct server *server)
{
    bool is_new_session = stream->is_following != through->is_following || stream->epoch != through->epoch;
    note_shown(through, stream->shown);
    if (!is_new_session && stream->sequence == through->sequence && stream->is_behind == through->is_behind)
        return;
    pthread_mutex_lock(&through->lock);
    through->is_following = stream->is_following;
    through->is_behind = stream->is_behind;
    through->epoch = stream->epoch;
    through->session += is_new_session;
    through->sequence = stream->sequence;
    position_copy(&through->position, stream->position);
    if (is_new_session && stream->is_following) {
        through->server = *server;
        backoff_reset(&through->backoff);
    }
    for (size_t i = 0; is_new_session && i < through->rule_count; i++)
        set_readable(through, through->rules[i]);
    pthread_mutex_unlock(&through->lock);
    if (is_new_session)
        store_forget_placeholders(through->cache->store);
}

struct through_totals read_through_totals(const struct read_through *through, struct rule_id id)
{
    const struct served_rule *rule = through ? served_rule_of(through, id.index) : NULL;
    if (!rule)
        return (struct through_totals){0};
    return (struct through_totals){rule->for_store.reads, rule->for_store.shared, rule->for_store.failures};
}
