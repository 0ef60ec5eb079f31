#include "store/shard.h"

#include <errno.h>
#include <linux/mman.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "model/tuple.h"

enum {
    BYTES_PER_BUCKET = 128, /* the buckets take 3% of the memory; the smallest items make chains of about three */
    BYTES_PER_GROUP_BUCKET = 2048,
    SHORTEST_LAP = 64 << 10, /* spares a nearly empty shard a lap every few writes */
    PREFETCH_SIZE = 512,
    HUGE_PAGE = 2 << 20,
    HUGE_FROM = 64 << 10, /* bytes of items; from then on, page faults would cost more than the writes */
};

/* The mapping starts on a huge page, so that the buckets can lie in one. */
static char *map_aligned(size_t size)
{
    char *wide =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (wide == MAP_FAILED) {
        log_error("cannot reserve the embedded store's memory: %s; lower its `memory`", strerror(errno));
        abort();
    }
    size_t before = -(uintptr_t)wide % HUGE_PAGE;
    munmap(wide, before);
    munmap(wide + before + size, HUGE_PAGE - before);
    return wide + before;
}

/* The buckets have small pages by now, and every lookup would miss the TLB until the kernel came to merge them. */
static void use_huge_pages(struct shard *shard)
{
    shard->has_huge_pages = true;
    madvise(shard->index.base, shard->mapped, MADV_HUGEPAGE);
#ifdef MADV_COLLAPSE
    madvise(shard->index.base, HUGE_PAGE, MADV_COLLAPSE);
#endif
}

void shard_init(struct shard *shard, size_t memory, uint64_t seed)
{
    memory -= memory % (size_t)sysconf(_SC_PAGESIZE);
    char *base = map_aligned(memory);
    /* With huge pages, one key would make megabytes of each shard resident. */
    madvise(base, memory, MADV_NOHUGEPAGE);
    uint32_t bucket_count = (uint32_t)(memory / BYTES_PER_BUCKET);
    uint32_t group_bucket_count = (uint32_t)(memory / BYTES_PER_GROUP_BUCKET);
    size_t index_size = (bucket_count + group_bucket_count) * sizeof(uint32_t);
    *shard = (struct shard){
        .index = {.base = base, .buckets = (uint32_t *)base, .bucket_count = bucket_count, .seed = seed},
        .groups = {base, (uint32_t *)base + bucket_count, group_bucket_count},
        .mapped = memory,
        .items = base + index_size,
        .capacity = (uint32_t)(memory - index_size),
        .first_expiry = ITEM_NEVER,
    };
}

void shard_destroy(struct shard *shard)
{
    munmap(shard->index.base, shard->mapped);
}

void shard_clear(struct shard *shard)
{
    if (madvise(shard->index.base, shard->mapped, MADV_DONTNEED) != 0) /* refused for locked memory */
        memset(shard->index.buckets, 0, (size_t)(shard->items - shard->index.base));
    shard->head = shard->tail = shard->end = shard->hot_bytes = 0;
    shard->usage.items = shard->usage.bytes = 0;
    shard->first_expiry = ITEM_NEVER;
}

void shard_remove(struct shard *shard, struct item *item)
{
    index_remove(&shard->index, item);
    groups_remove(&shard->groups, item);
    item->dead = true;
    shard->usage.items--;
    shard->usage.bytes -= item_size(item);
    if (item->reads)
        shard->hot_bytes -= item_size(item);
}

struct item *shard_find(struct shard *shard, struct slice key, uint64_t hash, uint32_t now)
{
    struct item *item = index_find(&shard->index, key, hash);
    if (!item || !item_expired(item, now))
        return item;
    shard_remove(shard, item);
    return NULL;
}

void shard_set_expiry(struct shard *shard, struct item *item, uint32_t expires)
{
    item->expires = expires;
    if (expires < shard->first_expiry)
        shard->first_expiry = expires;
}

void shard_count_read(struct shard *shard, struct item *item)
{
    if (item->reads == 0)
        shard->hot_bytes += item_size(item);
    if (item->reads < ITEM_MAX_READS)
        item->reads++;
}

static struct item *item_at(const struct shard *shard, uint32_t offset)
{
    return (struct item *)(shard->items + offset);
}

static bool is_crowded(const struct shard *shard, uint32_t needed)
{
    return shard->usage.bytes + needed > shard->capacity / 8 * 7;
}

static void reap_range(struct shard *shard, uint32_t from, uint32_t to, uint32_t now)
{
    for (uint32_t offset = from; offset < to; offset += item_size(item_at(shard, offset))) {
        struct item *item = item_at(shard, offset);
        if (item->dead)
            continue;
        if (item_expired(item, now))
            shard_remove(shard, item);
        else if (item->expires < shard->first_expiry)
            shard->first_expiry = item->expires;
    }
}

/* Removes expired items, so that they crowd out no live ones. It reads every header, so writes must pay for it first.
 */
static void reap_if_due(struct shard *shard, uint32_t now)
{
    if (now < shard->first_expiry || shard->added_since_reap < shard->capacity / 8)
        return;
    shard->first_expiry = ITEM_NEVER;
    shard->added_since_reap = 0;
    reap_range(shard, 0, shard->head, now);
    reap_range(shard, shard->tail, shard->end, now);
}

/* Whether an item stays for another lap of a crowded shard. Staying may use up some of its claim. */
static bool earns_another_lap(const struct shard *shard, struct item *item)
{
    if (item->reads && shard->hot_bytes <= shard->capacity / 3 * 2)
        return true;
    if (item->reads > 1) {
        item->reads--;
        return true;
    }
    bool renewed = item->renewed;
    item->renewed = false;
    return renewed;
}

static void slide_to_head(struct shard *shard, struct item *item, uint32_t size)
{
    struct item *target = item_at(shard, shard->head);
    if (target != item) {
        index_move(&shard->index, item, target);
        groups_remove(&shard->groups, item);
        memmove(target, item, size);
        groups_restore(&shard->groups, target);
    }
    shard->head += size;
}

static void sweep_one(struct shard *shard, uint32_t needed, uint32_t now)
{
    struct item *item = item_at(shard, shard->tail);
    uint32_t size = item_size(item);
    shard->tail += size;
    if (item->dead)
        return;
    if (item_expired(item, now)) {
        shard_remove(shard, item);
    } else if (!is_crowded(shard, needed) || earns_another_lap(shard, item)) {
        slide_to_head(shard, item, size);
    } else {
        shard_remove(shard, item);
        shard->usage.evictions++;
    }
}

static bool has_room(const struct shard *shard, uint32_t size)
{
    if (shard->tail < shard->end)
        return shard->tail - shard->head >= size;
    bool mostly_dead = shard->head > 2 * shard->usage.bytes + SHORTEST_LAP;
    return !mostly_dead && shard->capacity - shard->head >= size;
}

static struct item *allocate(struct shard *shard, uint32_t size, uint32_t now)
{
    if (is_crowded(shard, size))
        reap_if_due(shard, now);
    while (!has_room(shard, size)) {
        if (shard->tail < shard->end) {
            sweep_one(shard, size, now);
        } else {
            shard->end = shard->head;
            shard->head = shard->tail = 0;
        }
    }
    struct item *item = item_at(shard, shard->head);
    if (!shard->has_huge_pages && shard->usage.bytes >= HUGE_FROM)
        use_huge_pages(shard);
    shard->head += size;
    shard->added_since_reap += size;
    for (uint32_t ahead = 0; ahead < size && ahead < PREFETCH_SIZE; ahead += CACHE_LINE) /* for the next item */
        __builtin_prefetch(shard->items + shard->head + CACHE_LINE + ahead, 1);
    return item;
}

static void find_groups(const struct shard *shard, struct slice key, struct group_set *set)
{
    set->seed = shard->index.seed;
    set->count = 0;
    if (shard->grouper)
        shard->grouper->find_groups(shard->grouper, key, set);
}

static struct item *add_item(struct shard *shard, struct slice key, uint64_t hash, size_t value_size, unsigned reads,
                             uint32_t now)
{
    struct group_set set;
    find_groups(shard, key, &set);
    uint32_t size = item_size_for(key.size, value_size, set.count);
    struct item *item = allocate(shard, size, now);
    *item = (struct item){
        .value_size = (uint32_t)value_size, .link_count = set.count, .key_size = (uint8_t)key.size, .reads = reads};
    memcpy(item->bytes, key.data, key.size);
    index_add(&shard->index, item, hash);
    groups_add(&shard->groups, item, &set);
    shard->usage.items++;
    shard->usage.bytes += size;
    if (reads)
        shard->hot_bytes += size;
    return item;
}

struct item *shard_write(struct shard *shard, struct item *old, struct slice key, uint64_t hash, struct slice value,
                         uint32_t now)
{
    struct item *item = old;
    if (old && item_size(old) == item_size_for(key.size, value.size, old->link_count)) {
        old->renewed = true;
    } else {
        unsigned reads = old ? old->reads : 0;
        if (old)
            shard_remove(shard, old);
        item = add_item(shard, key, hash, value.size, reads, now);
    }
    item->value_size = (uint32_t)value.size;
    if (value.size)
        memcpy(item->bytes + key.size, value.data, value.size);
    shard->usage.writes++;
    return item;
}

/* Makes the item anew, with the links that it now needs. `copy` is scratch space. */
static void relink(struct shard *shard, struct item *item, struct buf *copy, uint32_t now)
{
    buf_reset(copy);
    buf_add(copy, item, item_size(item));
    struct item *old = (struct item *)copy->data;
    shard_remove(shard, item);
    item =
        add_item(shard, item_key(old), index_hash(shard->index.seed, item_key(old)), old->value_size, old->reads, now);
    old->next = item->next;
    old->link_count = item->link_count;
    memcpy(item, old, offsetof(struct item, bytes) + old->key_size + old->value_size);
    shard_set_expiry(shard, item, item->expires);
}

static void list_ungrouped(const struct shard *shard, uint32_t from, uint32_t to, struct buf *keys)
{
    for (uint32_t offset = from; offset < to; offset += item_size(item_at(shard, offset))) {
        const struct item *item = item_at(shard, offset);
        struct group_set set;
        if (item->dead)
            continue;
        find_groups(shard, item_key(item), &set);
        if (!groups_have(item, &set))
            tuple_add(keys, item_key(item));
    }
}

/* An item keeps its links to former groups until it is next made anew. Nobody asks for those groups. */
void shard_regroup(struct shard *shard, const struct grouper *grouper, uint32_t now)
{
    struct buf keys = {0}, copy = {0};
    shard->grouper = grouper;
    list_ungrouped(shard, 0, shard->head, &keys);
    list_ungrouped(shard, shard->tail, shard->end, &keys);
    for (struct slice rest = buf_slice(&keys), key; tuple_next(&rest, &key);) {
        struct item *item = shard_find(shard, key, index_hash(shard->index.seed, key), now);
        if (item)
            relink(shard, item, &copy, now);
    }
    buf_free(&keys);
    buf_free(&copy);
}
