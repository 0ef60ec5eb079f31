#include "store/fills.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/wakeup.h"
#include "store/slot.h"

enum { MAX_UNFINISHED = 8192, MAX_BYTES = 32 << 20, CHANGE_BUCKETS = 1 << 16 };

struct idle_reader {
    sem_t is_needed;
    struct idle_reader *next;
};

struct fills {
    struct store *store;
    int wakeups[STORE_MAX_THREADS]; /* or -1 */
    fill_finder *_Atomic finder;
    void *finder_context;
    atomic_size_t unfinished, bytes; /* the second includes finished fills that clients still hold */
    _Atomic uint64_t *changes;

    pthread_mutex_t lock;
    struct idle_reader *idle; /* a stack, as the last to have read, and its thread in the database, are the quickest */
    TAILQ_HEAD(, fill) queue;
    unsigned readers; /* that have a batch */
    bool is_closed;
};

struct fills *fills_new(struct store *store)
{
    struct fills *fills = xcalloc(1, sizeof *fills);
    fills->store = store;
    memset(fills->wakeups, -1, sizeof fills->wakeups);
    fills->changes = xcalloc(CHANGE_BUCKETS, sizeof *fills->changes);
    pthread_mutex_init(&fills->lock, NULL);
    TAILQ_INIT(&fills->queue);
    return fills;
}

void fills_free(struct fills *fills)
{
    if (!fills)
        return;
    for (struct fill *fill = TAILQ_FIRST(&fills->queue), *next; fill; fill = next) {
        next = TAILQ_NEXT(fill, link);
        fill_release(fill);
    }
    for (size_t i = 0; i < STORE_MAX_THREADS; i++)
        if (fills->wakeups[i] >= 0)
            close(fills->wakeups[i]);
    free(fills->changes);
    free(fills);
}

int fills_open_wakeup(struct fills *fills, unsigned thread)
{
    return fills->wakeups[thread] = wakeup_new();
}

void fills_set_finder(struct fills *fills, fill_finder *finder, void *context)
{
    fills->finder_context = context;
    fills->finder = finder;
}

struct fill_rule *fills_find_rule(struct fills *fills, struct slice key)
{
    fill_finder *finder = fills ? fills->finder : NULL;
    return finder ? finder(fills->finder_context, key) : NULL;
}

/* A placeholder's value is the address of its fill, which removes it before it is done. */
static struct fill *pending_fill(const struct slot *slot)
{
    struct fill *fill = NULL;
    if (slot->hidden && slot->hidden->marks & ITEM_PENDING)
        memcpy((void *)&fill, item_value(slot->hidden).data, sizeof(struct fill *));
    return fill;
}

struct fill *fill_join(const struct slot *slot, unsigned thread)
{
    struct fill *fill = pending_fill(slot);
    if (fill) {
        fill->references++;
        fill->threads |= 1ULL << thread;
        fill->rule->shared++;
    }
    return fill;
}

struct fill *fill_start(struct fills *fills, struct fill_rule *rule, struct slot *slot, unsigned thread)
{
    size_t size = sizeof(struct fill) + slot->key.size;
    if (fills->unfinished >= MAX_UNFINISHED || fills->bytes + size > MAX_BYTES)
        return NULL;
    struct fill *fill = xcalloc(1, size);
    fills->unfinished++;
    fills->bytes += size;
    fill->fills = fills;
    fill->rule = rule;
    fill->references = 2; /* the caller's, and the queue's */
    fill->threads = 1ULL << thread;
    fill->deadline_ms = clock_ms() + rule->timeout_ms;
    fill->hash = slot->hash;
    fill->key = (struct slice){memcpy(fill->bytes, slot->key.data, slot->key.size), slot->key.size};
    slot_write_blank(slot, ITEM_PENDING, STORE_NO_OWNER, (struct slice){(const char *)&fill, sizeof(struct fill *)},
                     ITEM_NEVER);
    return fill;
}

void fill_release(struct fill *fill)
{
    if (--fill->references > 0)
        return;
    fill->fills->bytes -= sizeof *fill + fill->key.size + (fill->item ? item_size(fill->item) : 0);
    free(fill->item);
    free(fill);
}

/* The reader is woken only after the unlock, or it would at once go back to sleep on the lock. */
static void unlock_and_wake_reader(struct fills *fills)
{
    struct idle_reader *reader = fills->idle;
    if (reader)
        fills->idle = reader->next;
    pthread_mutex_unlock(&fills->lock);
    if (reader)
        sem_post(&reader->is_needed);
}

static void await_work(struct fills *fills)
{
    struct idle_reader reader = {.next = fills->idle};
    sem_init(&reader.is_needed, 0, 0);
    fills->idle = &reader;
    pthread_mutex_unlock(&fills->lock);
    while (sem_wait(&reader.is_needed) != 0) /* interrupted */
        continue;
    sem_destroy(&reader.is_needed);
    pthread_mutex_lock(&fills->lock);
}

void fills_submit(struct fills *fills, struct fill *const *started, size_t count)
{
    pthread_mutex_lock(&fills->lock);
    for (size_t i = 0; i < count; i++)
        TAILQ_INSERT_TAIL(&fills->queue, started[i], link);
    unlock_and_wake_reader(fills);
}

/* A rule's first read waits for no other rule, as all of those may be waiting for one locked table. */
static struct fill *first_to_read(const struct fills *fills)
{
    struct fill *fill = TAILQ_FIRST(&fills->queue);
    while (fill && fill->rule->readers > 0 && fills->readers >= fill->rule->max_readers)
        fill = TAILQ_NEXT(fill, link);
    return fill;
}

static size_t take_batch(struct fills *fills, struct fill *first, struct fill **batch)
{
    struct fill_rule *rule = first->rule;
    size_t count = 0, most = rule->is_batched ? FILL_MAX_BATCH : 1;
    rule->readers++;
    fills->readers++;
    for (struct fill *fill = first, *next; fill && count < most; fill = next) {
        next = TAILQ_NEXT(fill, link);
        if (fill->rule == rule) {
            TAILQ_REMOVE(&fills->queue, fill, link);
            batch[count++] = fill;
        }
    }
    return count;
}

/* Each reader wakes the next if it leaves work behind, so none is woken in vain. A close is passed on likewise. */
size_t fills_take(struct fills *fills, struct fill *batch[FILL_MAX_BATCH], bool waits)
{
    struct fill *first = NULL;
    pthread_mutex_lock(&fills->lock);
    while (!fills->is_closed && !(first = first_to_read(fills)) && waits)
        await_work(fills);
    size_t count = first ? take_batch(fills, first, batch) : 0;
    if (fills->is_closed || (first && first_to_read(fills)))
        unlock_and_wake_reader(fills);
    else
        pthread_mutex_unlock(&fills->lock);
    return count;
}

void fills_close(struct fills *fills)
{
    pthread_mutex_lock(&fills->lock);
    fills->is_closed = true;
    unlock_and_wake_reader(fills);
}

/* Returns whether the key still has the fill's placeholder. */
static bool open_slot(const struct fill *fill, struct slot *slot)
{
    slot_open(slot, fill->fills->store, fill->key);
    return pending_fill(slot) == fill;
}

void fill_forgo_keeping(struct fill *fill)
{
    struct slot slot;
    if (open_slot(fill, &slot))
        slot_erase(&slot);
    slot_close(&slot);
}

/* The store may lose the value before a client's turn comes. Beyond the bound on memory, that client gets a miss. */
static void copy_value(struct fill *fill, struct slice value, uint32_t flags, uint32_t ttl)
{
    size_t size = item_size_for(fill->key.size, value.size, 0);
    if (fill->fills->bytes + size > MAX_BYTES / 4 * 3)
        return;
    uint32_t now = store_now(fill->fills->store);
    fill->fills->bytes += size;
    fill->item = xrealloc(NULL, size);
    item_init(fill->item, fill->key, value);
    fill->item->flags = flags;
    fill->item->accessed = now;
    fill->item->expires = item_expiry_after(ttl, now);
}

void fill_set_value(struct fill *fill, struct slice value, uint32_t flags, uint32_t ttl)
{
    struct slot slot;
    if (value.size > STORE_MAX_VALUE) { /* reading it at every miss would help nobody */
        fill_set_absent(fill, ttl);
        return;
    }
    copy_value(fill, value, flags, ttl);
    if (open_slot(fill, &slot)) {
        slot_write(&slot, value, flags, item_expiry_after(ttl, slot.now));
        slot_set_owner(&slot, fill->rule->owner);
    }
    slot_close(&slot);
}

void fill_set_absent(struct fill *fill, uint32_t ttl)
{
    struct slot slot;
    if (open_slot(fill, &slot))
        slot_write_blank(&slot, ITEM_ABSENT, fill->rule->owner, slice_of(""), item_expiry_after(ttl, slot.now));
    slot_close(&slot);
}

void fills_finish(struct fills *fills, struct fill *const *batch, size_t count)
{
    struct fill_rule *rule = batch[0]->rule;
    uint64_t threads = 0;
    fills->unfinished -= count;
    for (size_t i = 0; i < count; i++) {
        fill_forgo_keeping(batch[i]);
        threads |= batch[i]->threads;
        batch[i]->is_done = true;
        fill_release(batch[i]);
    }
    for (; threads; threads &= threads - 1)
        wakeup_signal(fills->wakeups[__builtin_ctzll(threads)]);
    pthread_mutex_lock(&fills->lock);
    rule->readers--;
    fills->readers--;
    pthread_mutex_unlock(&fills->lock);
}

void fills_note_change(struct fills *fills, struct slice key, uint64_t sequence)
{
    atomic_store_explicit(&fills->changes[store_hash(fills->store, key) % CHANGE_BUCKETS], sequence,
                          memory_order_release);
}

uint64_t fill_last_change(const struct fill *fill)
{
    return fill->fills->changes[fill->hash % CHANGE_BUCKETS];
}
