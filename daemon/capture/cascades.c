#include "capture/cascades.h"

#include "base/alloc.h"
#include "capture/cascade_walk.h"
#include "catalog/cascade.h"

enum { MAX_PARENT_BYTES = 4 << 20 };

static void forget_transaction(struct cascades *cascades)
{
    buf_free(&cascades->parents);
    free(cascades->triggers);
    cascades->triggers = NULL;
    cascades->trigger_count = 0;
    cascades->obstacle = NULL;
    cascades->borrowed = NULL;
}

void cascades_stop(struct cascades *cascades)
{
    snapshots_stop(cascades->snapshots);
    cascades->snapshots = NULL;
    recent_rows_free(&cascades->recent);
    forget_transaction(cascades);
    buf_free(&cascades->before);
    buf_free(&cascades->after);
}

static void restart_recent_rows(struct cascades *cascades, const struct position *position)
{
    recent_rows_restart(&cascades->recent, position);
    snapshots_want(cascades->snapshots, position);
}

void cascades_update(struct cascades *cascades, const struct server *server, const struct position *position)
{
    uint64_t tracking = cascades->catalog->tracking;
    if (!tracking)
        cascades_stop(cascades);
    if (!tracking || (cascades->snapshots && tracking == cascades->tracking))
        return;
    if (!cascades->snapshots)
        cascades->snapshots = snapshots_start(server);
    cascades->tracking = tracking;
    restart_recent_rows(cascades, position);
    snapshots_await(cascades->snapshots);
}

static struct slice pack(const struct watched *watched, const struct value *row, struct buf *out)
{
    out->size = 0;
    if (row)
        row_pack(watched, row, out);
    return buf_slice(out);
}

void cascades_note_row(struct cascades *cascades, const struct watched *watched, const struct value *row)
{
    if (cascades->snapshots)
        recent_rows_add(&cascades->recent, watched, pack(watched, row, &cascades->after));
}

void cascades_note_parent(struct cascades *cascades, const struct watched *parent, const struct value *before,
                          const struct value *after)
{
    if (cascades->parents.size > MAX_PARENT_BYTES)
        cascades->obstacle = "it changes too many rows to follow one by one";
    else if (cascades->snapshots)
        parent_change_append(&cascades->parents,
                             &(struct parent_change){parent, pack(parent, before, &cascades->before),
                                                     pack(parent, after, &cascades->after)});
}

void cascades_note_trigger(struct cascades *cascades, const struct watched *parent, int column)
{
    for (size_t i = 0; i < cascades->trigger_count; i++)
        if (cascades->triggers[i].parent == parent && cascades->triggers[i].column == column)
            return;
    *APPEND(cascades->triggers, cascades->trigger_count) = (struct cascade_trigger){parent, column};
}

void cascades_note_gap(struct cascades *cascades)
{
    cascades->recent.has_gap = cascades->snapshots != NULL;
}

void cascades_note_prepare(struct cascades *cascades)
{
    cascades->has_prepared_rows = cascades->has_prepared_rows || cascades->recent.has_added || cascades->recent.has_gap;
}

/* Its rows have counted as recent since the PREPARE, so they may be forgotten, though no snapshot shows them yet. */
void cascades_note_conclusion(struct cascades *cascades, bool commits, bool was_held)
{
    if (commits && (cascades->has_prepared_rows || !was_held))
        cascades_note_gap(cascades);
    cascades->has_prepared_rows = cascades->has_prepared_rows && cascades->transaction->prepared_count > 0;
}

static void resync_paths(struct cascades *cascades, struct cascade_trigger trigger, const char *obstacle)
{
    const struct watched *parent = trigger.parent;
    for (const struct cascade_path *path = parent->paths; path < parent->paths + parent->path_count; path++) {
        const struct binding *binding = &cascades->catalog->bindings[path->binding];
        if (path->trigger == trigger.column && !path->key_sources)
            transaction_resync(cascades->transaction, binding->rule,
                               path->deletes && plan_has_key_for_each_row(binding->plan) ? RESYNC_CASCADED_DELETE
                                                                                         : RESYNC_CASCADE,
                               "a foreign-key cascade from %s.%s: %.150s", parent->database, parent->name, obstacle);
    }
}

/* A deleted parent gives no child a new parent, so only an update leaves a gap in the recent rows. */
static void give_up(struct cascades *cascades, const char *obstacle)
{
    for (size_t i = 0; i < cascades->trigger_count; i++) {
        resync_paths(cascades, cascades->triggers[i], obstacle);
        if (cascades->triggers[i].column != CASCADE_ON_DELETE)
            cascades_note_gap(cascades);
    }
    forget_transaction(cascades);
}

bool cascades_prepare(struct cascades *cascades, struct binlog_offset commit)
{
    if (cascades->trigger_count == 0)
        return false;
    if (cascades->snapshots && !cascades->obstacle && !cascades->recent.has_gap)
        cascades->borrowed = snapshots_borrow(cascades->snapshots, &cascades->recent.periods->start, commit);
    if (!cascades->borrowed)
        give_up(cascades, cascades->obstacle ? cascades->obstacle : "no snapshot from just before it is open");
    return cascades->borrowed != NULL;
}

void cascades_follow(struct cascades *cascades)
{
    struct error error;
    bool followed = cascade_walk(cascades, &error);
    snapshots_return(cascades->snapshots, cascades->borrowed, !followed);
    if (followed)
        forget_transaction(cascades);
    else
        give_up(cascades, error.text);
}

void cascades_advance(struct cascades *cascades, const struct position *position)
{
    if (cascades->recent.has_gap)
        restart_recent_rows(cascades, position);
    else if (cascades->snapshots)
        recent_rows_advance(&cascades->recent, position, cascades->snapshots);
}
