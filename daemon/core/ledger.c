#include "core/ledger.h"

#include <stdalign.h>
#include <xxhash.h>

#include "base/alloc.h"

enum { BLOCK_SIZE = 128 << 10, FIRST_BUCKETS = 1024 };

struct ledger_record {
    struct ledger_record *next; /* in its bucket */
    uint64_t sequence;
    int64_t sent_ms;
    uint32_t hash;
    uint32_t target : 31, live : 1;
    struct route_id route;
    char effect[];
};

struct ledger_block {
    struct ledger_block *next;
    size_t front, used, capacity;
    alignas(struct ledger_record) char records[];
};

static size_t record_size(const struct effect *effect)
{
    size_t unit = alignof(struct ledger_record);
    return (offsetof(struct ledger_record, effect) + effect_size(effect) + unit - 1) / unit * unit;
}

static struct ledger_entry entry_of(const struct ledger_record *record)
{
    return (struct ledger_entry){record->sequence, record->sent_ms, record->target, record->route,
                                 effect_load(record->effect)};
}

static uint32_t hash_of(const struct ledger *ledger, uint32_t target, struct slice key)
{
    return (uint32_t)XXH3_64bits_withSeed(key.data, key.size, ledger->seed + target);
}

/* The link that points to the key's record, or to NULL. There must be buckets. */
static struct ledger_record **find_link(const struct ledger *ledger, uint32_t hash, uint32_t target, struct slice key)
{
    struct ledger_record **link = &ledger->buckets[hash & (ledger->bucket_count - 1)];
    while (*link &&
           !((*link)->hash == hash && (*link)->target == target && slice_equal(effect_load((*link)->effect).key, key)))
        link = &(*link)->next;
    return link;
}

static void link_record(struct ledger *ledger, struct ledger_record *record)
{
    struct ledger_record **bucket = &ledger->buckets[record->hash & (ledger->bucket_count - 1)];
    record->next = *bucket;
    *bucket = record;
}

static size_t bucket_growth(const struct ledger *ledger)
{
    return ledger->count < ledger->bucket_count ? 0 : ledger->bucket_count ? ledger->bucket_count : FIRST_BUCKETS;
}

static void grow_buckets(struct ledger *ledger)
{
    struct ledger_record **old = ledger->buckets;
    size_t old_count = ledger->bucket_count, added = bucket_growth(ledger);
    if (added == 0)
        return;
    ledger->bucket_count += added;
    ledger->bytes += added * sizeof *old;
    ledger->buckets = xcalloc(ledger->bucket_count, sizeof *old);
    for (size_t i = 0; old && i < old_count; i++) {
        for (struct ledger_record *record = old[i], *next; record; record = next) {
            next = record->next;
            link_record(ledger, record);
        }
    }
    free(old);
}

static size_t block_growth(const struct ledger *ledger, size_t size)
{
    if (ledger->last && ledger->last->capacity - ledger->last->used >= size)
        return 0;
    return size > BLOCK_SIZE / 4 ? size : BLOCK_SIZE;
}

size_t ledger_cost(const struct ledger *ledger, const struct effect *effect)
{
    return block_growth(ledger, record_size(effect)) + bucket_growth(ledger) * sizeof *ledger->buckets;
}

static struct ledger_record *allocate(struct ledger *ledger, size_t size)
{
    size_t capacity = block_growth(ledger, size);
    if (capacity > 0) {
        struct ledger_block *block = xrealloc(NULL, sizeof *block + capacity);
        *block = (struct ledger_block){.capacity = capacity};
        *(ledger->last ? &ledger->last->next : &ledger->first) = block;
        ledger->last = block;
        ledger->bytes += capacity;
    }
    ledger->last->used += size;
    return (struct ledger_record *)(ledger->last->records + ledger->last->used - size);
}

static struct ledger_record *front(const struct ledger *ledger)
{
    return (struct ledger_record *)(ledger->first->records + ledger->first->front);
}

/* Keeps the invariant that the front record, if there is one, is live. */
static void drop_dead(struct ledger *ledger)
{
    while (ledger->first && !front(ledger)->live) {
        struct ledger_block *block = ledger->first;
        struct effect effect = effect_load(front(ledger)->effect);
        block->front += record_size(&effect);
        if (block->front < block->used)
            continue;
        ledger->first = block->next;
        ledger->last = block->next ? ledger->last : NULL;
        ledger->bytes -= block->capacity;
        free(block);
    }
}

static void unlink_record(struct ledger *ledger, struct ledger_record **link)
{
    if (!*link)
        return;
    (*link)->live = false;
    *link = (*link)->next;
    ledger->count--;
}

void ledger_put(struct ledger *ledger, const struct ledger_entry *entry)
{
    grow_buckets(ledger);
    uint32_t hash = hash_of(ledger, entry->target, entry->effect.key);
    unlink_record(ledger, find_link(ledger, hash, entry->target, entry->effect.key));
    struct ledger_record *record = allocate(ledger, record_size(&entry->effect));
    *record = (struct ledger_record){NULL, entry->sequence, entry->sent_ms, hash, entry->target, true, entry->route};
    effect_store(record->effect, &entry->effect);
    link_record(ledger, record);
    ledger->count++;
    drop_dead(ledger);
}

void ledger_remove(struct ledger *ledger, uint32_t target, struct slice key)
{
    if (ledger->count == 0)
        return;
    unlink_record(ledger, find_link(ledger, hash_of(ledger, target, key), target, key));
    drop_dead(ledger);
}

bool ledger_find(const struct ledger *ledger, uint32_t target, struct slice key, struct ledger_entry *entry)
{
    const struct ledger_record *record =
        ledger->count ? *find_link(ledger, hash_of(ledger, target, key), target, key) : NULL;
    if (record)
        *entry = entry_of(record);
    return record != NULL;
}

bool ledger_oldest(const struct ledger *ledger, struct ledger_entry *entry)
{
    if (ledger->first)
        *entry = entry_of(front(ledger));
    return ledger->first != NULL;
}

void ledger_each(const struct ledger *ledger, bool (*visit)(void *context, const struct ledger_entry *entry),
                 void *context)
{
    for (const struct ledger_block *block = ledger->first; block; block = block->next) {
        for (size_t at = block->front; at < block->used;) {
            const struct ledger_record *record = (const struct ledger_record *)(block->records + at);
            struct ledger_entry entry = entry_of(record);
            if (record->live && !visit(context, &entry))
                return;
            at += record_size(&entry.effect);
        }
    }
}

void ledger_remove_oldest(struct ledger *ledger)
{
    const struct ledger_record *record = front(ledger);
    unlink_record(ledger, find_link(ledger, record->hash, record->target, effect_load(record->effect).key));
    drop_dead(ledger);
}

void ledger_free(struct ledger *ledger)
{
    for (struct ledger_block *block = ledger->first, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(ledger->buckets);
    *ledger = (struct ledger){.seed = ledger->seed};
}
