/* Applies the decoder's items to the open transaction. */
#include "capture/state.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "catalog/older_rows.h"

struct mapped_table {
    uint64_t id;
    struct watched *watched; /* NULL if nothing needs its rows */
    bool has_layout;
    uint64_t types; /* a hash */
    bool has_rows;
};

static bool is_proven(const struct capture *capture, const struct watched *watched)
{
    return !watched->stale && !offset_before(capture->decoder.position.at, watched->proven_from);
}

/* The definition changed in some way that no statement showed. */
static void note_mismatch(struct capture *capture, struct watched *watched, const char *how)
{
    if (!is_proven(capture, watched) || watched->trouble)
        return;
    struct resync_cause cause = resync_cause_printf(RESYNC_DDL, "the rows of %s.%s do not fit its definition: %.100s",
                                                    watched->database, watched->name, how);
    catalog_invalidate(&capture->catalog, watched, &cause);
    capture_want_refresh(capture);
}

static bool may_be_older(const struct capture *capture, const struct watched *watched)
{
    return capture->options.trusts_definitions || !is_proven(capture, watched);
}

static bool build_layout(const struct capture *capture, struct watched *watched, const struct table_map *map,
                         struct error *error)
{
    return may_be_older(capture, watched)
               ? older_rows_lay_out(&capture->catalog, watched, map, capture->decoder.position.at, error)
               : layout_build(&watched->layout, map, watched->table, error);
}

static bool lay_out(struct capture *capture, struct watched *watched, const struct table_map *map)
{
    struct error error;
    if (watched->map_bytes.size > 0 && slice_equal(map->columns, buf_slice(&watched->map_bytes)) &&
        (!watched->layout.places || may_be_older(capture, watched)))
        return true;
    watched->map_bytes.size = 0;
    if (watched->table ? build_layout(capture, watched, map, &error)
                       : FAIL(&error, "it %s", no_table_text(watched->why_not))) {
        buf_add_slice(&watched->map_bytes, map->columns);
        return true;
    }
    note_mismatch(capture, watched, error.text);
    return false;
}

static void on_table_map(struct capture *capture, const struct table_map *map, bool skips)
{
    struct watched *watched = skips ? NULL : catalog_find(&capture->catalog, map->database, map->name);
    if (!skips && !watched &&
        rules_extend(capture->rules, map->database, map->name)) { /* a table that no refresh has seen */
        definitions_adopt_rules(capture);
        capture->captured.added_rules = true;
        watched = catalog_find(&capture->catalog, map->database, map->name);
    }
    if (watched && !watched_is_followed(watched))
        watched = NULL;
    if (capture->map_count == capture->map_capacity)
        APPEND(capture->maps, capture->map_capacity);
    struct slice types = table_map_types(map);
    capture->maps[capture->map_count++] = (struct mapped_table){
        map->id, watched, watched && lay_out(capture, watched, map), .types = XXH3_64bits(types.data, types.size)};
}

static struct mapped_table *find_map(const struct capture *capture, const struct rows *rows)
{
    for (size_t i = 0; i < capture->map_count; i++)
        if (capture->maps[i].id == rows->table_id)
            return &capture->maps[i];
    return NULL;
}

static void pass_over(struct capture *capture, const struct watched *watched, const struct rows *rows,
                      enum resync_reason reason, const char *detail, const char *outbox_gap)
{
    changes_resync(&capture->changes, watched, reason, detail);
    if (rows->kind == ROWS_INSERT && catalog_is_outbox(&capture->catalog, watched))
        capture_note_outbox_gap(capture, outbox_gap);
}

/* Rows that are written through a MERGE table are logged under its name. The tables under it are only mapped. */
static void end_statement(struct capture *capture)
{
    const struct mapped_table *end = capture->maps + capture->map_count;
    for (const struct mapped_table *part = capture->maps; part < end; part++) {
        if (part->has_rows || !part->watched || !watched_is_mergeable(part->watched))
            continue;
        for (const struct mapped_table *whole = capture->maps; whole < end; whole++)
            if (whole->has_rows && whole->types == part->types)
                changes_resync(&capture->changes, part->watched, RESYNC_DDL,
                               "a write to what may be a MERGE table over its table");
    }
    capture->map_count = 0;
}

/* Of a table that is only a parent, only the rows that can set off a cascade matter. */
static bool needs_rows(const struct watched *watched, const struct rows *rows)
{
    for (size_t i = 0; rows->kind != ROWS_INSERT && i < watched->path_count; i++)
        if (watched->table || (watched->paths[i].trigger == CASCADE_ON_DELETE) == (rows->kind == ROWS_DELETE))
            return true;
    return watched->bindings.count > 0 || watched->is_tracked ||
           (watched->has_tracked_child && watched->table && rows->kind != ROWS_INSERT);
}

/*
 * A promoted replica may have old commits of its own. The stream gives those, but not the replicated commits that have
 * overwritten their rows since, so their values cannot be trusted.
 */
static bool may_be_errant(const struct capture *capture)
{
    return capture->item.timestamp < capture->switched_at &&
           offset_before(capture->decoder.position.at, capture->definitions.from);
}

static void apply_rows(struct capture *capture, const struct mapped_table *mapped, struct rows *rows)
{
    struct watched *watched = mapped->watched;
    watched->alteration.window.had_rows = true;
    capture->changes.rows_are_hints = may_be_errant(capture);
    if (capture->options.marks_rows)
        effect_append(&capture->transaction.effects.memory, &(struct effect){.rule = ROWS_MARK,
                                                                             .ttl = rows->kind,
                                                                             .key = slice_of(watched->database),
                                                                             .value = slice_of(watched->name)});
    if (rows->too_large) {
        char detail[64];
        snprintf(detail, sizeof detail, "rows of over %d MB in one event", EVENT_MAX_SIZE >> 20);
        pass_over(capture, watched, rows, RESYNC_OTHER, detail, detail);
    } else if (!mapped->has_layout || !changes_apply(&capture->changes, watched, rows, is_proven(capture, watched))) {
        pass_over(capture, watched, rows, RESYNC_DDL, "rows that were written under another definition of their table",
                  "its rows were written under another definition of its table");
        note_mismatch(capture, watched, "a row has another length");
    }
}

static void on_rows(struct capture *capture, struct rows *rows)
{
    struct mapped_table *mapped = find_map(capture, rows);
    capture->catalog.windows.change_events += rows->kind != ROWS_INSERT;
    if (mapped)
        mapped->has_rows = true;
    if (!mapped && cursor_left(&rows->images) > 0) {
        transaction_resync_all(&capture->transaction, RESYNC_BINLOG, "rows in the binlog that name no table");
        cascades_note_gap(&capture->cascades);
    }
    if (mapped && mapped->watched && needs_rows(mapped->watched, rows))
        apply_rows(capture, mapped, rows);
    if (rows->ends_statement)
        end_statement(capture);
}

static void on_gap(struct capture *capture, struct slice what)
{
    struct resync_cause cause = resync_cause_printf(RESYNC_BINLOG, "%.*s", SLICE_ARGS(what));
    transaction_rollback(&capture->transaction);
    capture_invalidate_all(capture, &cause);
}

static void conclude(struct capture *capture, struct slice xid, bool commits)
{
    size_t prepared_count = capture->transaction.prepared_count;
    capture->captured.commits_xa = commits;
    transaction_conclude(&capture->transaction, xid, commits);
    cascades_note_conclusion(&capture->cascades, commits, capture->transaction.prepared_count < prepared_count);
}

void items_apply(struct capture *capture)
{
    struct item *item = &capture->item;
    struct transaction *transaction = &capture->transaction;
    bool skips =
        item->timestamp < capture->skip_before && offset_before(capture->decoder.position.at, capture->skip_until);
    if (skips)
        cascades_note_gap(&capture->cascades);
    switch (item->kind) {
    case ITEM_NONE:
        break;
    case ITEM_TABLE_MAP:
        on_table_map(capture, &item->map, skips);
        break;
    case ITEM_ROWS:
        on_rows(capture, &item->rows);
        break;
    case ITEM_STATEMENT:
        if (!skips)
            statements_apply(capture, &item->statement);
        break;
    case ITEM_SAVEPOINT:
        transaction_savepoint(transaction, item->name);
        break;
    case ITEM_ROLLBACK_TO:
        transaction_rollback_to(transaction, item->name);
        cascades_note_rollback(&capture->cascades);
        break;
    case ITEM_ROLLBACK:
        transaction_rollback(transaction);
        cascades_note_rollback(&capture->cascades);
        break;
    case ITEM_XA_PREPARE:
        transaction_prepare(transaction, item->name);
        cascades_note_prepare(&capture->cascades);
        break;
    case ITEM_XA_COMMIT:
    case ITEM_XA_ROLLBACK:
        conclude(capture, item->name, item->kind == ITEM_XA_COMMIT);
        break;
    case ITEM_GAP:
        on_gap(capture, item->name);
        break;
    }
    if (item->ends_transaction && capture->question == QUESTION_NONE)
        definitions_close_windows(capture);
}
