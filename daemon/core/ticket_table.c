#include "core/ticket_table.h"

#include "base/alloc.h"

enum { WAYS = 16, FIRST_BUCKET_COUNT = 64, MIN_RECURRED = 8, BUCKETS_PER_FORGOTTEN = 256 };

/* A place has both halves of a key's hash, or 0 as the high one if it is free. Tickets keep their low bits, and are
 * compared by their difference. */
struct ticket_bucket {
    uint32_t highs[WAYS], tickets[WAYS], lows[WAYS];
};

/* A search sets a bit for each place that fits, with no branch, so that the compiler tests several places at once. */
static const uint32_t WAY_BITS[WAYS] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

static size_t first_way(uint32_t bits)
{
    return (size_t)__builtin_ctz(bits | 1U << WAYS);
}

static uint32_t high_half(uint64_t hash)
{
    return (uint32_t)(hash >> 32) | 1U << 31;
}

static bool is_later(uint32_t a, uint64_t b)
{
    return (int32_t)(a - (uint32_t)b) > 0;
}

static struct ticket_bucket *bucket_of(const struct ticket_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

/* WAYS if it is not there. */
static size_t find(const struct ticket_bucket *bucket, uint64_t hash)
{
    uint32_t bits = 0;
    for (size_t way = 0; way < WAYS; way++)
        bits |= WAY_BITS[way] &
                -(uint32_t)((bucket->highs[way] == high_half(hash)) & (bucket->lows[way] == (uint32_t)hash));
    return first_way(bits);
}

void ticket_table_free(struct ticket_table *table)
{
    free(table->buckets);
    *table = (struct ticket_table){0};
}

size_t ticket_table_bytes(const struct ticket_table *table)
{
    return table->bucket_count * sizeof *table->buckets;
}

/* Each bucket splits in place, so the old table and the new are never in memory together. */
static void grow(struct ticket_table *table)
{
    size_t half = table->bucket_count;
    table->bucket_count *= 2;
    table->buckets = xrealloc(table->buckets, ticket_table_bytes(table));
    for (struct ticket_bucket *low = table->buckets; low < table->buckets + half; low++) {
        low[half] = *low;
        for (size_t way = 0; way < WAYS; way++)
            (low->lows[way] & half ? low : low + half)->highs[way] = 0;
    }
    table->forgotten = 0;
}

static bool should_grow(const struct ticket_table *table, size_t max_bytes)
{
    size_t bytes = 2 * ticket_table_bytes(table);
    return table->forgotten >= table->bucket_count / BUCKETS_PER_FORGOTTEN &&
           (bytes <= TICKET_TABLE_BASE || (bytes <= max_bytes && table->recurred >= MIN_RECURRED));
}

/* WAYS if every place has a ticket that is still needed. */
static size_t find_room(const struct ticket_table *table, const struct ticket_bucket *bucket)
{
    uint32_t bits = 0;
    for (size_t way = 0; way < WAYS; way++)
        bits |= WAY_BITS[way] &
                -(uint32_t)(!bucket->highs[way] | is_later((uint32_t)table->needed_from, bucket->tickets[way]));
    return first_way(bits);
}

static void store(struct ticket_table *table, uint64_t hash, uint64_t ticket, size_t max_bytes)
{
    struct ticket_bucket *bucket = bucket_of(table, hash);
    size_t way = find(bucket, hash);
    if (way < WAYS) {
        table->recurred++;
        if (!is_later(bucket->tickets[way], ticket))
            bucket->tickets[way] = (uint32_t)ticket;
        return;
    }
    way = find_room(table, bucket);
    if (way == WAYS && should_grow(table, max_bytes)) {
        grow(table);
        bucket = bucket_of(table, hash);
        way = find_room(table, bucket);
    }
    if (way == WAYS) { /* not the oldest, or keys that recur in the same order would never be noticed */
        way = (hash >> 32) % WAYS;
        table->forgotten++;
    }
    bucket->highs[way] = high_half(hash);
    bucket->lows[way] = (uint32_t)hash;
    bucket->tickets[way] = (uint32_t)ticket;
}

void ticket_table_put(struct ticket_table *table, uint64_t hash, uint64_t ticket, size_t max_bytes)
{
    if (!table->buckets) {
        table->bucket_count = FIRST_BUCKET_COUNT;
        table->buckets = xcalloc(table->bucket_count, sizeof *table->buckets);
    }
    struct arriving_key *oldest = &table->arriving[table->put_count++ % ARRIVING_KEYS];
    if (oldest->ticket)
        store(table, oldest->hash, oldest->ticket, max_bytes);
    *oldest = (struct arriving_key){hash, ticket};
    const struct ticket_bucket *bucket = bucket_of(table, hash);
    __builtin_prefetch(bucket->highs);
    __builtin_prefetch(bucket->tickets);
    __builtin_prefetch(bucket->lows);
    __builtin_prefetch(&bucket->lows[WAYS - 1]);
}

void ticket_table_remove(struct ticket_table *table, uint64_t hash)
{
    for (size_t i = 0; i < ARRIVING_KEYS; i++)
        if (table->arriving[i].hash == hash)
            table->arriving[i].ticket = 0;
    size_t way = table->buckets ? find(bucket_of(table, hash), hash) : WAYS;
    if (way < WAYS)
        bucket_of(table, hash)->highs[way] = 0;
}

bool ticket_table_has_after(const struct ticket_table *table, uint64_t hash, uint64_t ticket)
{
    if (!table->buckets)
        return false;
    for (size_t i = 0; i < ARRIVING_KEYS; i++)
        if (table->arriving[i].hash == hash && table->arriving[i].ticket > ticket)
            return true;
    size_t way = find(bucket_of(table, hash), hash);
    return way < WAYS && (!ticket || is_later(bucket_of(table, hash)->tickets[way], ticket));
}
