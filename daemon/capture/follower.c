#include "capture/follower.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "capture/statements.h"

enum { RETRY_MS = 3000 };

struct mapped_table {
    uint64_t id;
    struct watched *watched; /* NULL if nothing needs its rows */
    bool has_layout;
    uint64_t types; /* a hash */
    bool has_rows;
};

void follower_open(struct follower *follower, const struct source_config *source, struct catalog *catalog,
                   struct follower_hooks hooks)
{
    follower->source = source;
    follower->catalog = catalog;
    follower->hooks = hooks;
    decoder_init(&follower->decoder);
    follower->changes = (struct changes){catalog, &follower->transaction, .inflater = follower->decoder.inflater};
}

void follower_free(struct follower *follower)
{
    changes_free(&follower->changes);
    transaction_free(&follower->transaction);
    decoder_free(&follower->decoder);
    statements_forget_tables(follower);
    free(follower->maps);
}

void follower_restart(struct follower *follower, const struct server *server)
{
    follower->server = server;
    statements_forget_tables(follower);
    decoder_restart(&follower->decoder, server->checksums, server->gtids);
    transaction_clear(&follower->transaction);
    follower->map_count = 0;
    follower->last_at = follower->decoder.position.at;
}

static bool is_proven(const struct follower *follower, const struct watched *watched)
{
    return !watched->stale && !coordinate_before(follower->decoder.position.at, watched->proven_from);
}

/* The definition changed in some way that no statement showed. */
static void note_mismatch(struct follower *follower, struct watched *watched, const char *how)
{
    char cause[sizeof watched->cause];
    if (!is_proven(follower, watched) || watched->trouble)
        return;
    snprintf(cause, sizeof cause, "the rows of %s.%s do not fit its definition: %.100s", watched->database,
             watched->name, how);
    catalog_distrust(follower->catalog, watched, cause);
    follower->tables_stale = true;
}

static bool lay_out(struct follower *follower, struct watched *watched, const struct table_map *map)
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
    note_mismatch(follower, watched, error.text);
    return false;
}

static void on_table_map(struct follower *follower, const struct table_map *map, bool skips)
{
    struct watched *watched = skips ? NULL : catalog_find(follower->catalog, map->database, map->name);
    if (!skips && !watched &&
        rules_extend(follower->catalog->rules, map->database, map->name)) { /* one that is gone again */
        follower->hooks.adopt_rules(follower->hooks.context);
        watched = catalog_find(follower->catalog, map->database, map->name);
    }
    if (watched && !watched_is_followed(watched))
        watched = NULL;
    if (follower->map_count == follower->map_capacity)
        APPEND(follower->maps, follower->map_capacity);
    struct slice types = table_map_types(map);
    follower->maps[follower->map_count++] = (struct mapped_table){
        map->id, watched, watched && lay_out(follower, watched, map), .types = XXH3_64bits(types.data, types.size)};
}

static struct mapped_table *find_map(const struct follower *follower, const struct rows *rows)
{
    for (size_t i = 0; i < follower->map_count; i++)
        if (follower->maps[i].id == rows->table_id)
            return &follower->maps[i];
    return NULL;
}

const struct watched *follower_table_of(const struct follower *follower, const struct rows *rows)
{
    const struct mapped_table *mapped = find_map(follower, rows);
    return mapped ? mapped->watched : NULL;
}

static void pass_over(struct follower *follower, const struct watched *watched, const struct rows *rows)
{
    char cause[64];
    snprintf(cause, sizeof cause, "rows of over %d MB in one event", EVENT_MAX_SIZE >> 20);
    changes_doubt(&follower->changes, watched, cause);
    if (rows->kind == ROWS_INSERT && catalog_is_outbox(follower->catalog, watched))
        follower->hooks.outbox_gap(follower->hooks.context, cause);
}

/* Rows that are written through a MERGE table are logged under its name. The tables under it are only mapped. */
static void end_statement(struct follower *follower)
{
    const struct mapped_table *end = follower->maps + follower->map_count;
    for (const struct mapped_table *part = follower->maps; part < end; part++) {
        if (part->has_rows || !part->watched || !watched_is_mergeable(part->watched))
            continue;
        for (const struct mapped_table *whole = follower->maps; whole < end; whole++)
            if (whole->has_rows && whole->types == part->types)
                changes_doubt(&follower->changes, part->watched, "a write to what may be a MERGE table over its table");
    }
    follower->map_count = 0;
}

/* Of a table that is only a parent, only the rows that can set off a cascade matter. */
static bool needs_rows(const struct watched *watched, const struct rows *rows)
{
    for (size_t i = 0; rows->kind != ROWS_INSERT && i < watched->path_count; i++)
        if (watched->table || (watched->paths[i].trigger == CASCADE_ON_DELETE) == (rows->kind == ROWS_DELETE))
            return true;
    return watched->bindings.count > 0;
}

static void on_rows(struct follower *follower, struct rows *rows)
{
    struct mapped_table *mapped = find_map(follower, rows);
    struct watched *watched = mapped && mapped->watched && needs_rows(mapped->watched, rows) ? mapped->watched : NULL;
    if (mapped)
        mapped->has_rows = true;
    else if (cursor_left(&rows->images) > 0)
        transaction_doubt_all(&follower->transaction, "rows in the binlog that name no table");
    if (watched && rows->too_large) {
        pass_over(follower, watched, rows);
    } else if (watched && !(mapped->has_layout &&
                            changes_apply(&follower->changes, watched, rows, is_proven(follower, watched)))) {
        changes_doubt(&follower->changes, watched, "rows that were written under another definition of their table");
        if (rows->kind == ROWS_INSERT && catalog_is_outbox(follower->catalog, watched))
            follower->hooks.outbox_gap(follower->hooks.context,
                                       "its rows were written under another definition of its table");
        note_mismatch(follower, watched, "a row has another length");
    }
    if (rows->ends_statement)
        end_statement(follower);
}

static void on_gap(struct follower *follower, struct slice what)
{
    char cause[200];
    snprintf(cause, sizeof cause, "%.*s", SLICE_ARGS(what));
    transaction_rollback(&follower->transaction);
    statements_distrust_all(follower, cause);
}

void follower_retry(struct follower *follower)
{
    int64_t now_ms = clock_coarse_ms();
    if (now_ms < follower->retry_ms)
        return;
    follower->tables_stale = (follower->retry_ms && catalog_retry(follower->catalog)) || follower->tables_stale;
    follower->retry_ms = now_ms + RETRY_MS;
}

bool follower_gather(struct follower *follower, struct item *item, struct error *error)
{
    struct transaction *transaction = &follower->transaction;
    bool skips = item->timestamp < follower->skip_before &&
                 coordinate_before(follower->decoder.position.at, follower->skip_until);
    switch (item->kind) {
    case ITEM_NONE:
        break;
    case ITEM_TABLE_MAP:
        on_table_map(follower, &item->map, skips);
        break;
    case ITEM_ROWS:
        on_rows(follower, &item->rows);
        break;
    case ITEM_STATEMENT:
        if (!skips && !statements_apply(follower, &item->statement, error))
            return false;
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
        on_gap(follower, item->name);
        break;
    }
    return true;
}

void follower_prove_from(struct follower *follower, struct watched *watched, struct coordinate end)
{
    if (watched_is_followed(watched))
        transaction_distrust_prepared(&follower->transaction);
    watched->proven_from = end;
    watched->changed = false;
    watched->cause[0] = '\0';
}
