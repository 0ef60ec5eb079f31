/*
 * The embedded cache: keys and values in this process's memory, under a hard cap. Safe to call from any thread.
 *
 *     server.c ──> worker.c ──> connection.c ──> client.c ──> text.c ──> text_*.c, meta_*.c ──┬─> update.c
 *     (accepts)    (threads)    (sockets)        (no I/O)  └─> binary.c ──> binary_commands.c ─┘   (rules)
 *                                                                                                     v
 *                                                                    the daemon ──> changes.c ──> slot.c ──> shard.c
 *                                                                                                 (locks)    (memory)
 *
 * The memory is split into shards, each with a lock; a randomly seeded hash gives a key its shard. This header is what
 * the rest of the daemon uses. slot.h is the fuller interface that protocols build on.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum { STORE_MAX_KEY = 250, STORE_MAX_VALUE = 1 << 20, STORE_MIN_MEMORY = 4 << 20, STORE_MAX_THREADS = 64 };

struct store;

/* `memory` caps the items and their index together, and is at least STORE_MIN_MEMORY. */
struct store *store_new(size_t memory);
void store_free(struct store *store);

/*
 * An item that the daemon writes has an *owner*, a number that stands for its rule. A client's write leaves it none.
 *
 * While an owner is hidden, what is put for it is absent to clients, except in a listing of keys. That is how the keys
 * of a warm restart wait for the binlog.
 */
enum { STORE_NO_OWNER = 0, STORE_MAX_OWNER = UINT16_MAX };

/* The owner for a number that counts from 0; none if the number is too high. */
static inline unsigned store_owner_for(uint32_t number)
{
    return number < STORE_MAX_OWNER ? number + 1 : STORE_NO_OWNER;
}

enum owner_state {
    OWNER_SHOWN,
    OWNER_HIDDEN,    /* only before its first item is written */
    OWNER_DISCARDED, /* the next store_tidy_owners() removes its hidden items, and then shows it */
};
void store_set_owner_state(struct store *store, unsigned owner, enum owner_state state);
/* Scans the store, to remove what is discarded and to count each owner's items afresh. */
void store_tidy_owners(struct store *store);
/* How many values the owner would have, if none had expired, been evicted or been changed by a client since then. */
uint64_t store_owned_count(const struct store *store, unsigned owner);

/*
 * store_put() and store_delete() are the database's word on a key. They end any lease and stale mark, and no cas that
 * a client got before them can store a value afterwards.
 */

/*
 * Writes an item, evicting as needed. `ttl` is seconds from now, of any size, or 0 for none. With
 * `only_if_present`, an absent key stays absent. A value that cannot be held deletes the key and returns false;
 * so does a key that is empty or too long. Every other call returns true.
 */
bool store_put(struct store *store, unsigned owner, struct slice key, struct slice value, uint32_t flags, uint32_t ttl,
               bool only_if_present);

/* Returns whether the key was there. */
bool store_delete(struct store *store, struct slice key);

/* Whether the key has any item, even a blank or a hidden one, that a change must see to. */
bool store_has(struct store *store, struct slice key);
/* Starts a new era, so that no fill under way is kept. The second also forgets every absence. */
void store_forget_placeholders(struct store *store);
void store_forget_blanks(struct store *store);

/*
 * A key can belong to *groups*, whose keys can be listed without a scan. A grouper names a key's groups whenever an
 * item is made, whoever writes it. It is called from any thread, with a lock held.
 */
enum { STORE_MAX_GROUPS = 63 }; /* of one key */

struct group_set;
void group_set_add(struct group_set *set, struct slice name);

struct grouper {
    void (*find_groups)(const struct grouper *grouper, struct slice key, struct group_set *set);
};

/* Scans the store, to put the keys that it has in their new groups. Afterwards the former grouper is not in use. */
void store_set_grouper(struct store *store, const struct grouper *grouper);
/*
 * Appends to a tuple the keys that the group has in one shard, hidden ones too. Rarely, it adds those of another group
 * as well. Shards count from 0, and it returns false past the last.
 */
bool store_list_group(struct store *store, struct slice name, uint32_t shard, struct buf *keys);

/* What an item takes, and the `memory` with which items of that many bytes in all are not evicted. */
uint64_t store_item_bytes(size_t key_size, size_t value_size);
uint64_t store_memory_for(uint64_t item_bytes);

/* How many times a client's flush_all has emptied the store. */
uint64_t store_flushes(struct store *store);

struct store_totals {
    uint64_t items, bytes, memory;            /* now */
    uint64_t hot_bytes;                       /* now, of the items that clients have read */
    uint64_t hits, misses, writes, evictions; /* since the start, whatever clients flush or reset */
};
struct store_totals store_totals(struct store *store);
