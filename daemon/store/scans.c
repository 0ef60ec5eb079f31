/* Whatever visits many of a store's items: listings, and the upkeep of owners and groups. */
#include "model/tuple.h"
#include "store/state.h"

enum { BUCKETS_PER_SCAN = 512 };

bool store_scan(struct store *store, struct store_cursor *cursor, void (*visit)(void *context, const struct item *item),
                void *context)
{
    uint32_t now = store_now(store);
    struct locked_shard *locked = lock_shard(store, cursor->shard);
    const struct index *index = &locked->shard.index;
    unsigned skipped = cursor->with_absences ? ITEM_PENDING : ITEM_BLANK;
    uint32_t end = locked->shard.usage.items ? index->bucket_count : 0;
    for (unsigned i = 0; i < BUCKETS_PER_SCAN && cursor->bucket < end; i++) {
        const struct item *item = index_follow(index, index->buckets[cursor->bucket++]);
        for (; item; item = index_follow(index, item->next))
            if (!item_expired(item, now) && !(item->marks & skipped) && !is_forgotten(store, item))
                visit(context, item);
    }
    unlock_shard(locked);
    if (cursor->bucket >= end)
        *cursor = (struct store_cursor){cursor->shard + 1, 0, cursor->with_absences};
    return cursor->shard < store->shard_count;
}

void store_set_owner_state(struct store *store, unsigned owner, enum owner_state state)
{
    store->owners[owner].state = state;
}

static void tidy_shard(struct store *store, struct shard *shard)
{
    for (uint32_t bucket = 0; shard->usage.items > 0 && bucket < shard->index.bucket_count; bucket++) {
        for (struct item *item = index_follow(&shard->index, shard->index.buckets[bucket]), *next; item; item = next) {
            struct item_owner *owner = &store->owners[item->owner];
            next = index_follow(&shard->index, item->next);
            if (item->hidden && owner->state == OWNER_DISCARDED)
                shard_remove(shard, item);
            else if (!(item->marks & ITEM_BLANK))
                owner->count++;
        }
    }
}

void store_tidy_owners(struct store *store)
{
    for (size_t i = 0; i <= STORE_MAX_OWNER; i++)
        if (store->owners[i].count) /* most of the table is never touched, and takes no memory */
            store->owners[i].count = 0;
    for (uint32_t i = 0; i < store->shard_count; i++) {
        struct locked_shard *locked = lock_shard(store, i);
        tidy_shard(store, &locked->shard);
        unlock_shard(locked);
    }
    for (size_t i = 0; i <= STORE_MAX_OWNER; i++)
        if (store->owners[i].state == OWNER_DISCARDED)
            store->owners[i].state = OWNER_SHOWN;
}

uint64_t store_owned_count(const struct store *store, unsigned owner)
{
    return store->owners[owner].count;
}

void store_set_grouper(struct store *store, const struct grouper *grouper)
{
    uint32_t now = store_now(store);
    for (uint32_t i = 0; i < store->shard_count; i++) {
        struct locked_shard *locked = lock_shard(store, i);
        shard_regroup(&locked->shard, grouper, now);
        unlock_shard(locked);
    }
}

struct group_listing {
    struct buf *keys;
    uint32_t now;
};

static void list_member(void *context, const struct item *item)
{
    const struct group_listing *listing = context;
    if (!item_expired(item, listing->now))
        tuple_add(listing->keys, item_key(item));
}

bool store_list_group(struct store *store, struct slice name, uint32_t shard, struct buf *keys)
{
    if (shard >= store->shard_count)
        return false;
    struct group_listing listing = {keys, store_now(store)};
    struct locked_shard *locked = lock_shard(store, shard);
    groups_visit(&locked->shard.groups, group_hash(store->seed, name), list_member, &listing);
    unlock_shard(locked);
    return true;
}
