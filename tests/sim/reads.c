/*
 * Runs the core's read tasks as core/read_task.h describes them. A task works through its keys in batches. Each batch
 * sees the source at one moment, and reaches the core some time later.
 */
#include "cache/browse.h"
#include "sim/world.h"

enum { MAX_AWAIT_MS = 1000, USUAL_VISIBILITY_MS = 100 }; /* as in fence_await() */

struct work {
    const struct task_route *route;
    struct key key;
    struct effect input;
};

struct read {
    struct read *next;
    struct read_task *task;
    int64_t due_ms;
    bool is_listed, has_batch;
    struct work *work;
    size_t work_count, done;
    struct read_batch batch;
};

/* When a task that waits for a position goes on. */
static int64_t awaited_ms(const struct world *world, const struct read_task *task)
{
    if (!task->position_ms)
        return 0;
    if (world->scenario.flavor == FLAVOR_MYSQL)
        return task->position_ms + USUAL_VISIBILITY_MS;
    int64_t visible_ms = world->database.commits[database_commit_at(&task->position)].visible_ms[READER_SOURCE];
    return visible_ms < task->position_ms + MAX_AWAIT_MS ? visible_ms : task->position_ms + MAX_AWAIT_MS;
}

static bool sees_position(const struct world *world, const struct read_task *task)
{
    return !task->position_ms || (world->scenario.flavor != FLAVOR_MYSQL &&
                                  world->database.visible[READER_SOURCE] >= database_commit_at(&task->position));
}

static const char *const NAMES[] = {"queries", "lookups",    "keys",   "comparison", "sweep",
                                    "prefill", "structures", "claims", "census",     "audit"};

void reads_start(void *context, struct read_task *task)
{
    struct world *world = context;
    struct read **end = &world->daemon.reads;
    if (task->kind == READ_SWEEP)
        check_pace(world, task);
    while (*end)
        end = &(*end)->next;
    task->runner = *end = xcalloc(1, sizeof **end);
    **end = (struct read){.task = task, .due_ms = later(after_latency(world), awaited_ms(world, task))};
    is_due(world, (*end)->due_ms);
    TRACE(world, "read: %s of route %u starts", NAMES[task->kind], task->routes->id.index);
}

void reads_cancel(void *context, struct read_task *task)
{
    struct read **link = &((struct world *)context)->daemon.reads, *read = task->runner;
    while (*link != read)
        link = &(*link)->next;
    *link = read->next;
    buf_free(&read->batch.results);
    buf_free(&read->batch.cursor);
    free(read->work);
    free(read);
}

static struct server *server_of(struct world *world, const struct task_route *route)
{
    return &world->servers[route->server.setup - world->setup.caches];
}

static bool is_vouched_for(struct world *world, const struct task_route *route, struct key key)
{
    unsigned stamp = server_of(world, route)->slots[key.kind][key.id].stamp;
    struct effect cached = {.key = key_text(world, key), .value = value_text(world, stamp)};
    return key_hashes_have(&route->sweep.vouched, cached.key,
                           route->sweep.seeks_orphans ? VOUCHED_HAS_ROW : browse_digest(&cached));
}

/* A scan comes after the other routes' keys. It may end early; the cached keys that are left are then looked up. */
static void scan(struct world *world, struct read *read, struct task_route *route)
{
    struct key key = {world->setup.kind_of_rule[route->rule->index], 0};
    unsigned count = key_count(world, key.kind), end = chance(world, 70) ? count : below(world, count);
    for (; key.id < count; key.id++)
        if (key.id < end || server_of(world, route)->slots[key.kind][key.id].stamp)
            *APPEND(read->work, read->work_count) = (struct work){route, .key = key};
    route->sweep.has_scanned = end > 0;
    if (end < count)
        buf_add_uint(&route->cursor, end);
}

/* The listing also has a key that only looks like the rule's. */
static void list_cache(struct world *world, struct read *read)
{
    const struct read_task *task = read->task;
    struct server *server = server_of(world, task->routes);
    for (struct task_route *route = task->routes; route < task->routes + task->route_count; route++) {
        enum kind kind = world->setup.kind_of_rule[route->rule->index];
        key_hashes_sort(&route->sweep.vouched);
        struct slice stranger = key_text(world, (struct key){kind, 0});
        world->setup.key.data[stranger.size - 1] = 'z';
        if (pattern_covers(route->pattern, stranger))
            fail(world, "a sweep would touch %.*s, which no rule covers", SLICE_ARGS(stranger));
    }
    FOR_EACH_KEY (key, server)
        for (size_t i = 0; server->slots[key.kind][key.id].stamp && i < task->route_count; i++)
            if (!task->routes[i].sweep.may_scan && pattern_covers(task->routes[i].pattern, key_text(world, key)) &&
                !is_vouched_for(world, &task->routes[i], key))
                *APPEND(read->work, read->work_count) = (struct work){&task->routes[i], .key = key};
    for (size_t i = 0; i < task->route_count; i++)
        if (task->routes[i].sweep.may_scan)
            scan(world, read, &task->routes[i]);
}

/* A prefill's cursor is the next id. A lookup's key is that of the owner. */
static void list_work(struct world *world, struct read *read)
{
    const struct read_task *task = read->task;
    struct work work = {.route = task->routes};
    read->is_listed = true;
    read->task->saw_position = sees_position(world, task);
    if (task->kind == READ_SWEEP) {
        list_cache(world, read);
    } else if (task->kind == READ_PREFILL) {
        work.key.kind = world->setup.kind_of_rule[work.route->rule->index];
        for (size_t i = 0; i < task->input.size; i++)
            work.key.id = work.key.id * 10 + (unsigned)(task->input.data[i] - '0');
        for (; work.key.id < key_count(world, work.key.kind); work.key.id++)
            *APPEND(read->work, read->work_count) = work;
    } else {
        for (struct slice rest = buf_slice(&task->input); effect_next(&rest, &work.input);) {
            struct value owner;
            if (task->kind == READ_LOOKUPS && effect_read_lookup(work.route->key_plan, work.input.key, &owner))
                work.key = (struct key){KIND_OWNER, (unsigned)(owner.text.data[0] - '0')};
            else if (!key_parse(world, work.input.key, &work.key))
                fail(world, "%.*s is read, though no rule covers it", SLICE_ARGS(work.input.key));
            *APPEND(read->work, read->work_count) = work;
        }
    }
}

/* For a delete, or for an effect whose value is the key's fields. */
static void emit(struct world *world, struct read *read, const struct task_route *route, enum effect_op op,
                 struct key key)
{
    struct effect effect = {op, {route->rule->index}, .key = key_text(world, key)};
    struct buf tuple = {0};
    if (op == EFFECT_QUERY && tuple_of_key(route->key_plan, effect.key, &tuple))
        effect.value = buf_slice(&tuple);
    read_result_append(&read->batch.results, route->id, &effect);
    buf_free(&tuple);
}

static void emit_row(struct world *world, struct read *read, const struct task_route *route, struct key key)
{
    unsigned stamp = database_value(world, world->database.visible[READER_SOURCE], key);
    read->batch.began_ms = world->now_ms;
    if (stamp)
        read_result_append(&read->batch.results, route->id,
                           &(struct effect){route->key_plan->action,
                                            {route->rule->index},
                                            .key = key_text(world, key),
                                            .value = value_text(world, stamp)});
    else if (read->task->kind != READ_PREFILL || KINDS[key.kind].has_query)
        emit(world, read, route, EFFECT_DELETE, key);
}

static void look_up(struct world *world, struct read *read, const struct work *work)
{
    const struct rows *rows = &world->database.commits[world->database.visible[READER_SOURCE]].rows;
    enum kind kind = world->setup.kind_of_rule[work->route->rule->index];
    for (unsigned id = 0; id < world->scenario.item_count; id++)
        if (rows->has_item[id] && rows->item_owner[id] == work->key.id)
            emit(world, read, work->route, KINDS[kind].has_query ? EFFECT_QUERY : EFFECT_DELETE,
                 (struct key){kind, id});
    read_result_append(&read->batch.results, work->route->id, &work->input);
}

static void compare(struct world *world, struct read *read, const struct work *work)
{
    unsigned stamp = server_of(world, work->route)->slots[work->key.kind][work->key.id].stamp;
    uint64_t expected, cached = 0;
    memcpy(&expected, work->input.value.data, sizeof expected);
    if (stamp)
        cached = browse_digest(&(struct effect){.key = work->input.key, .value = value_text(world, stamp)});
    if (cached != expected)
        emit(world, read, work->route, cached ? EFFECT_REREAD : EFFECT_DELETE, work->key);
}

static void reject(struct world *world, struct read *read, const struct work *work)
{
    read->task->rejected = true;
    error_set(&read->task->error, ERROR_TRANSIENT, "the server refuses the SELECT");
    if (read->task->kind == READ_PREFILL)
        for (size_t i = 0; i < read->task->route_count; i++)
            emit(world, read, &read->task->routes[i], EFFECT_QUERY, work->key);
    else if (read->task->kind >= READ_KEYS)
        emit(world, read, work->route, EFFECT_QUERY, work->key);
}

static void delete_if_orphan(struct world *world, struct read *read, const struct work *work)
{
    read->batch.began_ms = world->now_ms;
    if (!database_value(world, world->database.visible[READER_SOURCE], work->key))
        emit(world, read, work->route, EFFECT_DELETE, work->key);
    else
        emit(world, read, work->route, EFFECT_SET, work->key);
}

static void do_work(struct world *world, struct read *read, const struct work *work)
{
    const struct read_task *task = read->task;
    bool runs_query = task->kind <= READ_LOOKUPS || (KINDS[work->key.kind].has_query && work->route->plan);
    if (task->kind == READ_COMPARISON)
        compare(world, read, work);
    else if (runs_query && world->now_ms < world->faults.reads_fail_ms && chance(world, 50))
        reject(world, read, work);
    else if (task->kind == READ_LOOKUPS)
        look_up(world, read, work);
    else if (task->kind == READ_PREFILL)
        for (size_t i = 0; i < task->route_count; i++)
            emit_row(world, read, &task->routes[i], work->key);
    else if (work->route->sweep.seeks_orphans)
        delete_if_orphan(world, read, work);
    else if (work->route->plan || task->kind == READ_QUERIES)
        emit_row(world, read, work->route, work->key);
    else
        emit(world, read, work->route, EFFECT_DELETE, work->key);
}

/* Returns false if the task fails. */
static bool read_batch(struct world *world, struct read *read)
{
    const struct read_task *task = read->task;
    bool needs_cache = task->kind == READ_COMPARISON || (task->kind == READ_SWEEP && !read->is_listed);
    if ((task->kind != READ_COMPARISON && world->now_ms < world->faults.source_down_ms) ||
        (needs_cache && world->now_ms < server_of(world, task->routes)->down_until_ms) ||
        (world->now_ms < world->faults.reads_fail_ms && chance(world, 50)))
        return false;
    if (!read->is_listed)
        list_work(world, read);
    size_t end = read->done + (chance(world, 50) ? read->work_count : 1 + read->work_count / 3);
    read->batch.began_ms = INT64_MAX;
    read->batch.results.size = read->batch.cursor.size = read->batch.rows = 0;
    for (; read->done < end && read->done < read->work_count; read->done++, read->batch.rows++)
        do_work(world, read, &read->work[read->done]);
    read->batch.ends_chunk = task->kind == READ_PREFILL;
    if (read->batch.ends_chunk && read->done < read->work_count)
        buf_add_uint(&read->batch.cursor, read->work[read->done].key.id);
    read->has_batch = true;
    read->due_ms = after_latency(world);
    if (world->now_ms < world->faults.reads_slow_ms) {
        read->due_ms += between(world, 0, chance(world, 30) ? 8000 : 2000);
        faults_note(world, read->due_ms);
    }
    TRACE(world, "read: %s of route %u sees commit %u, until %d ms", NAMES[task->kind], task->routes->id.index,
          world->database.visible[READER_SOURCE], (int)(read->due_ms - START_MS));
    return true;
}

static void end(struct world *world, struct read_task *task, bool succeeded)
{
    TRACE(world, "read: %s of route %u %s", NAMES[task->kind], task->routes->id.index, succeeded ? "ends" : "fails");
    task->succeeded = succeeded;
    task->listed = true;
    if (!succeeded)
        error_set(&task->error, ERROR_TRANSIENT, "the connection was lost");
    reads_cancel(world, task);
    core_read_ended(world->daemon.core, task);
}

/* Returns whether it called the core, which may have cancelled any read. */
static bool advance(struct world *world, struct read *read)
{
    struct core *core = world->daemon.core;
    if (!is_due(world, read->due_ms))
        return false;
    if (read->has_batch) {
        if (!core_has_room_for(core, read->task))
            return false;
        struct read_batch batch = read->batch;
        read->batch = (struct read_batch){0};
        read->has_batch = false;
        core_read_results(core, read->task, &batch);
        buf_free(&batch.results);
        buf_free(&batch.cursor);
    } else if (read->is_listed && read->done == read->work_count) {
        end(world, read->task, true);
    } else if (!read_batch(world, read)) {
        end(world, read->task, false);
    } else {
        return is_due(world, read->due_ms);
    }
    return true;
}

void reads_step(struct world *world)
{
    for (struct read *read = world->daemon.reads; read;)
        read = advance(world, read) ? world->daemon.reads : read->next;
}

int64_t reads_oldest_ms(const struct world *world)
{
    int64_t oldest_ms = INT64_MAX;
    for (const struct read *read = world->daemon.reads; read; read = read->next)
        if (read->has_batch && read->batch.began_ms < oldest_ms)
            oldest_ms = read->batch.began_ms;
    return oldest_ms;
}
