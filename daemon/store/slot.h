/* The store as protocols see it: one key at a time under its shard's lock, and the clock, flushes and scans. */
#pragma once

#include "store/shard.h"
#include "store/store.h"

/* A key's place in the store. All that happens between opening and closing it is atomic. Open one at a time. */
struct slot {
    struct item *item;   /* NULL while the key is absent; only its marks and `hidden` may be changed directly */
    struct item *hidden; /* the key's item if it is a blank, or not to be seen yet; a write or an erase ends it */
    uint32_t now;
    struct slice key;
    uint64_t hash;
    struct locked_shard *locked;
    struct store *store;
    bool was_missed; /* the client has waited for the key to be read through */
    bool is_lent;    /* the item is not in the store */
};

/* The key has 1 to STORE_MAX_KEY bytes, and must outlive the slot. */
void slot_open(struct slot *slot, struct store *store, struct slice key);
void slot_close(struct slot *slot);
/* Makes a hidden item the slot's `item`, for one who may see it. */
void slot_take_hidden(struct slot *slot);

/* The value has at most STORE_MAX_VALUE bytes, and does not point into the store. The item has no marks or owner. */
void slot_write(struct slot *slot, struct slice value, uint32_t flags, uint32_t expires);
void slot_erase(struct slot *slot);
/* Writes an item with the mark ITEM_PENDING or ITEM_ABSENT, which becomes the slot's `hidden`. */
void slot_write_blank(struct slot *slot, unsigned mark, unsigned owner, struct slice value, uint32_t expires);
bool slot_is_known_absent(const struct slot *slot);
void slot_count_blank_read(struct slot *slot);
/* Lets a read of an absent key be answered from an item outside the store. Do not write to the slot afterwards. */
void slot_lend(struct slot *slot, struct item *item);

/* A client has asked for the key's value. For the hit rate. */
void slot_count_lookup(struct slot *slot, bool hit);

/* These need the item to be present. Reads protect an item from eviction. */
void slot_count_read(struct slot *slot);
void slot_set_expiry(struct slot *slot, uint32_t expires);
/* Says that the item which was just written is the daemon's. */
void slot_set_owner(struct slot *slot, unsigned owner);
void slot_renew_cas(struct slot *slot);
/* Gives the item a cas that a client chose. Does nothing if `cas` is NULL. */
void slot_choose_cas(struct slot *slot, const uint64_t *cas);

/*
 * Whether a client that read the key at an older `cas` may still store its value, marked stale. It may not if the
 * daemon has put or deleted the key since, or has restarted; now and then it may not because of another key. Nor may
 * it with a cas that a client chose, which says nothing of when the key was read.
 */
bool slot_takes_late_write(const struct slot *slot, uint64_t cas);

/* Unix time in seconds, as of the store's start plus the time since: setting the system's clock expires nothing. */
uint32_t store_now(struct store *store);

/* Moves the clock forward, for tests. */
void store_advance_clock(struct store *store, uint32_t seconds);

/* Empties the store at `when`, or at once if that has come. Cancels an earlier flush that is still waiting. */
void store_flush(struct store *store, uint32_t when);

/* The `hash` that the key's slot has. */
uint64_t store_hash(const struct store *store, struct slice key);

/* Starts zeroed. */
struct store_cursor {
    uint32_t shard, bucket;
    bool with_absences;
};

/*
 * Visits the next few hundred items, with a lock held, and returns whether more may follow. A whole scan meets every
 * key that stays present exactly once. It passes over blanks, but for absences if the cursor asks.
 */
bool store_scan(struct store *store, struct store_cursor *cursor, void (*visit)(void *context, const struct item *item),
                void *context);
