#include "core/rebuilds.h"

#include "base/alloc.h"
#include "model/member.h"

void rebuilds_free(struct rebuilds *rebuilds)
{
    rebuilds_abandon(rebuilds);
    ledger_free(&rebuilds->waiting);
}

static struct slice without_member(struct slice key)
{
    return (struct slice){key.data, key.size - member_split(key).name.size};
}

void rebuilds_take_events(struct rebuilds *rebuilds, struct cache *cache)
{
    struct ledger_entry entry;
    struct cache_op op;
    for (struct slice rest = buf_slice(&cache->homeless); cache_op_next(&rest, &op);) {
        struct slice key = without_member(op.key);
        if (!ledger_find(&rebuilds->waiting, 0, key, &entry))
            ledger_put(&rebuilds->waiting,
                       &(struct ledger_entry){rebuilds->acknowledged, .route = op.route, .effect.key = key});
    }
    buf_free(&cache->homeless);
    rebuilds->acknowledged = cache->acknowledged;
    if (rebuilds->acknowledged < rebuilds->written_until)
        cache->acknowledged = rebuilds->held_at;
    else if (ledger_oldest(&rebuilds->waiting, &entry))
        cache->acknowledged = entry.sequence;
}

bool rebuilds_are_due(const struct rebuilds *rebuilds)
{
    return rebuilds->waiting.count > 0 && rebuilds->acknowledged >= rebuilds->written_until;
}

static int compare_with_draft(const void *key, const void *draft)
{
    return slice_compare(*(const struct slice *)key, buf_slice(&((const struct structure_draft *)draft)->key));
}

static int compare_drafts(const void *a, const void *b)
{
    struct slice key = buf_slice(&((const struct structure_draft *)a)->key);
    return compare_with_draft(&key, b);
}

static void add(struct rebuilds *rebuilds, const struct cache_op *op, bool is_read)
{
    if (rebuilds->draft_count == 0)
        return;
    struct slice key = without_member(op->key);
    struct structure_draft *draft =
        bsearch(&key, rebuilds->drafts, rebuilds->draft_count, sizeof *draft, compare_with_draft);
    if (!draft)
        return;
    cache_op_append(is_read ? &draft->read : &draft->changed, op);
    rebuilds->op_count++;
    rebuilds->size += op->key.size + op->value.size;
}

void rebuilds_add_read(struct rebuilds *rebuilds, const struct cache_op *op)
{
    add(rebuilds, op, true);
}

void rebuilds_add_change(struct rebuilds *rebuilds, const struct cache_op *op)
{
    add(rebuilds, op, false);
}

struct beginning {
    struct rebuilds *rebuilds;
    size_t most;
    uint32_t target;
    size_t key_bytes;
};

static bool open_draft(void *context, const struct ledger_entry *entry)
{
    enum { MAX_KEY_BYTES = 8 << 20 };
    struct beginning *beginning = context;
    struct structure_draft *draft = APPEND(beginning->rebuilds->drafts, beginning->rebuilds->draft_count);
    buf_add_slice(&draft->key, entry->effect.key);
    draft->route = entry->route;
    beginning->key_bytes += entry->effect.key.size;
    return beginning->rebuilds->draft_count < beginning->most && beginning->key_bytes < MAX_KEY_BYTES;
}

/* A query has its answer still to come, and a reread has been sent as a delete. */
static bool add_unsettled(void *context, const struct ledger_entry *entry)
{
    const struct beginning *beginning = context;
    struct effect effect = entry->effect.op == EFFECT_REREAD ? effect_as_delete(&entry->effect) : entry->effect;
    struct cache_op op = cache_op_of(entry->route, &effect);
    if (entry->target == beginning->target && (effect.op == EFFECT_SET || effect.op == EFFECT_DELETE))
        rebuilds_add_change(beginning->rebuilds, &op);
    return true;
}

void rebuilds_begin(struct rebuilds *rebuilds, size_t most, const struct ledger *ledger, uint32_t target)
{
    struct beginning beginning = {rebuilds, most, .target = target};
    ledger_each(&rebuilds->waiting, open_draft, &beginning);
    qsort(rebuilds->drafts, rebuilds->draft_count, sizeof *rebuilds->drafts, compare_drafts);
    ledger_each(ledger, add_unsettled, &beginning);
}

void rebuilds_abandon(struct rebuilds *rebuilds)
{
    for (size_t i = 0; i < rebuilds->draft_count; i++) {
        buf_free(&rebuilds->drafts[i].key);
        buf_free(&rebuilds->drafts[i].read);
        buf_free(&rebuilds->drafts[i].changed);
    }
    free(rebuilds->drafts);
    rebuilds->drafts = NULL;
    rebuilds->draft_count = rebuilds->op_count = rebuilds->size = 0;
}

void rebuilds_end(struct rebuilds *rebuilds, const struct cache *cache)
{
    struct ledger_entry oldest;
    if (ledger_oldest(&rebuilds->waiting, &oldest))
        rebuilds->held_at = oldest.sequence;
    rebuilds->written_until = cache->sent;
    for (size_t i = 0; i < rebuilds->draft_count; i++)
        ledger_remove_oldest(&rebuilds->waiting);
    rebuilds_abandon(rebuilds);
}
