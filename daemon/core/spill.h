/*
 * Queues that may outgrow memory. A `spill` is first in, first out: its two ends are in memory, and its middle in
 * blocks of the owner's scratch storage. A `spilling_queue` is a key queue that continues in a spill once it is full.
 *
 * If the storage fails, a spill loses all its entries and sets `is_lost`. Its user must then make up for them.
 */
#pragma once

#include "core/core.h"
#include "core/key_queue.h"

/* The blocks that all spills share. Set `actions`, and zero the rest. */
struct spill_store {
    const struct core_actions *actions;
    uint32_t *free_blocks;
    size_t free_count;
    uint32_t block_count;
    size_t unwritten;     /* bytes that are kept in memory because writing them failed */
    struct error problem; /* the last failure */
};

/* A zeroed struct is empty. */
struct spill {
    uint64_t count, bytes;
    bool is_lost;

    struct buf head, tail;
    size_t head_used;
    uint32_t *blocks; /* those from `first_block` on lie between the head and the tail */
    size_t first_block, block_count;
    size_t unwritten; /* its share of the store's */
};

void spill_push(struct spill_store *store, struct spill *spill, const struct entry *entry);
/* Gives the oldest entry, which is valid until the next call of this or of spill_clear(); false if there is none. */
bool spill_front(struct spill_store *store, struct spill *spill, struct entry *entry);
/* Drops the entry that spill_front() has just given. */
void spill_pop(struct spill *spill, const struct entry *front);
/* Leaves `is_lost` as it is. */
void spill_clear(struct spill_store *store, struct spill *spill);

static inline uint64_t spill_store_bytes(const struct spill_store *store)
{
    return (uint64_t)(store->block_count - store->free_count) * SPILL_BLOCK_SIZE;
}

/* Its oldest entry is always `memory.oldest`. A key can be in the spill many times, until it reaches the memory. */
struct spilling_queue {
    struct key_queue memory;
    struct spill spill;
};

/* `limit` is the most bytes to keep in memory. */
void spilling_queue_put(struct spill_store *store, struct spilling_queue *queue, const struct entry *entry,
                        size_t limit);
/* Takes out the oldest entry, which must exist, for the caller to free(). */
struct key_node *spilling_queue_take(struct spill_store *store, struct spilling_queue *queue, size_t limit);
void spilling_queue_clear(struct spill_store *store, struct spilling_queue *queue);

static inline uint64_t spilling_queue_count(const struct spilling_queue *queue)
{
    return queue->memory.count + queue->spill.count;
}
