#include "engine/follow.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/wait.h"
#include "engine/definitions.h"
#include "engine/statements.h"

enum { YIELD_EVERY_MS = 2 };

struct mapped_table {
    uint64_t id;
    struct watched *watched; /* NULL if nothing needs its rows */
    bool has_layout;
};

void follower_init(struct engine *engine)
{
    struct follower *follower = &engine->follower;
    decoder_init(&follower->decoder);
    transaction_init(&follower->transaction, engine->config->state_dir, engine->rules->count);
    follower->changes =
        (struct changes){&engine->catalog, &follower->transaction, .inflater = follower->decoder.inflater};
}

void follower_free(struct follower *follower)
{
    changes_free(&follower->changes);
    transaction_free(&follower->transaction);
    decoder_free(&follower->decoder);
    free(follower->maps);
}

void follower_restart(struct follower *follower, const struct server *server)
{
    decoder_restart(&follower->decoder, server->checksums, server->gtids);
    transaction_clear(&follower->transaction);
    follower->map_count = 0;
    follower->last_at = follower->decoder.position.at;
}

/* A stream that never runs dry would never wait, and so never let the engine tend anything else. */
static void yield(struct follower *follower)
{
    int64_t now_ms = clock_ms();
    if (now_ms < follower->yield_ms)
        return;
    follower->yield_ms = now_ms + YIELD_EVERY_MS;
    wait_ms(0);
}

static bool is_proven(const struct follower *follower, const struct watched *watched)
{
    return !watched->stale && !coordinate_before(follower->decoder.position.at, watched->proven_from);
}

/* The definition changed in some way that no statement showed. */
static void note_mismatch(struct engine *engine, struct watched *watched, const char *how)
{
    char cause[sizeof watched->cause];
    if (!is_proven(&engine->follower, watched))
        return;
    snprintf(cause, sizeof cause, "the rows of %s.%s do not fit its definition: %.100s", watched->database,
             watched->name, how);
    catalog_distrust(&engine->catalog, watched, cause);
    engine->follower.tables_stale = true;
}

static bool lay_out(struct engine *engine, struct watched *watched, const struct table_map *map)
{
    struct error error;
    if (watched->map_bytes.size > 0 && slice_equal(map->columns, buf_slice(&watched->map_bytes)))
        return true;
    watched->map_bytes.size = 0;
    if (watched->table ? layout_build(&watched->layout, map, watched->table, &error)
                       : FAIL(&error, "it %s", watched->why_not)) {
        buf_add_slice(&watched->map_bytes, map->columns);
        return true;
    }
    note_mismatch(engine, watched, error.text);
    return false;
}

static void on_table_map(struct engine *engine, const struct table_map *map, bool skips)
{
    struct follower *follower = &engine->follower;
    struct watched *watched = skips ? NULL : catalog_find(&engine->catalog, map->database, map->name);
    if (!skips && !watched && rules_extend(engine->rules, map->database, map->name)) { /* one that is gone again */
        definitions_adopt_rules(engine);
        watched = catalog_find(&engine->catalog, map->database, map->name);
    }
    if (watched && !watched_is_followed(watched))
        watched = NULL;
    if (follower->map_count == follower->map_capacity)
        APPEND(follower->maps, follower->map_capacity);
    follower->maps[follower->map_count++] =
        (struct mapped_table){map->id, watched, watched && lay_out(engine, watched, map)};
}

static void on_rows(struct engine *engine, struct rows *rows)
{
    struct follower *follower = &engine->follower;
    const struct mapped_table *mapped = follower->maps, *end = follower->maps + follower->map_count;
    while (mapped < end && mapped->id != rows->table_id)
        mapped++;
    struct watched *watched = mapped < end ? mapped->watched : NULL;
    if (mapped == end && cursor_left(&rows->images) > 0)
        transaction_doubt_all(&follower->transaction, "rows in the binlog that name no table");
    if (watched &&
        !(mapped->has_layout && changes_apply(&follower->changes, watched, rows, is_proven(follower, watched)))) {
        changes_doubt(&follower->changes, watched, "rows that were written under another definition of their table");
        if (rows->kind == ROWS_INSERT && catalog_is_outbox(&engine->catalog, watched))
            routes_note_gap(&engine->routes, "its rows were written under another definition of its table");
        note_mismatch(engine, watched, "a row has another length");
    }
    if (rows->ends_statement)
        follower->map_count = 0;
}

static void on_gap(struct engine *engine, struct slice what)
{
    char cause[200];
    snprintf(cause, sizeof cause, "%.*s", SLICE_ARGS(what));
    transaction_rollback(&engine->follower.transaction);
    statements_distrust_all(engine, cause);
}

static void on_item(struct engine *engine, struct item *item)
{
    struct follower *follower = &engine->follower;
    struct transaction *transaction = &follower->transaction;
    bool skips = item->timestamp < follower->skip_before &&
                 coordinate_before(follower->decoder.position.at, follower->skip_until);
    switch (item->kind) {
    case ITEM_NONE:
        break;
    case ITEM_TABLE_MAP:
        on_table_map(engine, &item->map, skips);
        break;
    case ITEM_ROWS:
        on_rows(engine, &item->rows);
        break;
    case ITEM_STATEMENT:
        if (!skips)
            statements_apply(engine, &item->statement);
        break;
    case ITEM_SAVEPOINT:
        transaction_savepoint(transaction, item->name);
        break;
    case ITEM_ROLLBACK_TO:
        transaction_rollback_to(transaction, item->name);
        break;
    case ITEM_ROLLBACK:
        transaction_rollback(transaction);
        break;
    case ITEM_XA_PREPARE:
        transaction_prepare(transaction, item->name);
        break;
    case ITEM_XA_COMMIT:
    case ITEM_XA_ROLLBACK:
        transaction_conclude(transaction, item->name, item->kind == ITEM_XA_COMMIT);
        break;
    case ITEM_GAP:
        on_gap(engine, item->name);
        break;
    }
}

static bool send_effects(void *context, struct slice effects)
{
    struct engine *engine = context;
    yield(&engine->follower);
    return !engine->dispatch.abandon && dispatch_effects(&engine->dispatch, effects);
}

static void owe_doubts(struct engine *engine)
{
    struct effect doubt;
    char cause[512];
    for (struct slice rest = buf_slice(&engine->follower.transaction.doubts); effect_next(&rest, &doubt);) {
        snprintf(cause, sizeof cause, "%.*s", SLICE_ARGS(doubt.value));
        routes_owe_rule(&engine->routes, doubt.origin, cause);
    }
}

/* On a connection of its own, as DDL is too rare to keep one for. */
static bool reload(struct engine *engine, struct error *error)
{
    struct sql *sql = server_connect(&engine->feed.server, SQL_READ_TIMEOUT_S, error);
    bool loaded = sql && definitions_reload(engine, sql, error);
    sql_close(sql);
    return loaded;
}

/* An abandoned group stays open, so that no checkpoint passes it. */
static bool end_group(struct engine *engine, struct error *error)
{
    struct follower *follower = &engine->follower;
    struct transaction *transaction = &follower->transaction;
    follower->advances += coordinate_before(follower->last_at, follower->decoder.position.at);
    follower->last_at = follower->decoder.position.at;
    follower->map_count = 0;
    timeline_step(&engine->timeline, &follower->decoder.position);
    engine->timeline.bars_checkpoint = transaction->prepared_outboxes > 0;
    engine->dispatch.open_sequence = engine->timeline.sequence;
    if (!spool_read(&transaction->effects, send_effects, engine, error)) {
        transaction_doubt_all(transaction, error->text);
        transaction->lost_outbox = transaction->lost_outbox || transaction->has_outbox;
    }
    if (engine->dispatch.abandon)
        return FAIL(error, "stopping");
    owe_doubts(engine);
    if (transaction->lost_outbox)
        routes_note_gap(&engine->routes, "a transaction with outbox entries was more than stoker could hold");
    transaction->lost_outbox = false;
    transaction_clear(transaction);
    bool ended = !follower->tables_stale || reload(engine, error);
    engine->dispatch.open_sequence = 0;
    return ended;
}

enum follow_result follow_event(struct engine *engine, struct slice event, struct error *error)
{
    struct follower *follower = &engine->follower;
    enum decode_result result;
    decoder_feed(&follower->decoder, event);
    for (struct item item; (result = decoder_next(&follower->decoder, &item, error)) == DECODE_ITEM;) {
        on_item(engine, &item);
        if (item.ends_group && !end_group(engine, error))
            return FOLLOW_FAILED;
        if (item.ends_group || item.kind == ITEM_ROWS)
            yield(follower);
    }
    return result == DECODE_EMPTY ? FOLLOW_DONE : FOLLOW_UNREADABLE;
}
