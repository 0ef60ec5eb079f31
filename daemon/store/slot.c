#include "store/slot.h"

#include "store/state.h"

static bool awaits_owner(const struct store *store, const struct item *item)
{
    return item->hidden && store->owners[item->owner].state != OWNER_SHOWN;
}

void slot_open(struct slot *slot, struct store *store, struct slice key)
{
    slot->key = key;
    slot->hash = index_hash(store->seed, key);
    slot->now = store_now(store);
    slot->locked = lock_shard(store, shard_number(store, slot->hash));
    slot->item = shard_find(&slot->locked->shard, key, slot->hash, slot->now);
    slot->store = store;
    slot->hidden = NULL;
    slot->was_missed = slot->is_lent = false;
    if (slot->item && is_forgotten(store, slot->item))
        slot_erase(slot);
    if (slot->item && (slot->item->marks & ITEM_BLANK || awaits_owner(store, slot->item))) {
        slot->hidden = slot->item;
        slot->item = NULL;
    }
}

void slot_take_hidden(struct slot *slot)
{
    slot->item = slot->hidden ? slot->hidden : slot->item;
    slot->hidden = NULL;
}

void slot_close(struct slot *slot)
{
    unlock_shard(slot->locked);
}

void slot_write(struct slot *slot, struct slice value, uint32_t flags, uint32_t expires)
{
    slot_take_hidden(slot);
    slot->item = shard_write(&slot->locked->shard, slot->item, slot->key, slot->hash, value, slot->now);
    slot_renew_cas(slot);
    slot->item->marks = 0;
    slot->item->owner = STORE_NO_OWNER;
    slot->item->hidden = false;
    slot->item->flags = flags;
    slot->item->accessed = slot->now;
    slot_set_expiry(slot, expires);
}

void slot_erase(struct slot *slot)
{
    slot_take_hidden(slot);
    if (slot->item)
        shard_remove(&slot->locked->shard, slot->item);
    slot->item = NULL;
}

/* An absence keeps the era of its placeholder, as a new one may have begun since the slot was opened. */
void slot_write_blank(struct slot *slot, unsigned mark, unsigned owner, struct slice value, uint32_t expires)
{
    slot_write(slot, value, mark == ITEM_ABSENT && slot->hidden ? slot->hidden->flags : slot->store->era, expires);
    slot->item->marks = (uint8_t)mark;
    slot->item->owner = (uint16_t)owner;
    slot->hidden = slot->item;
    slot->item = NULL;
}

bool slot_is_known_absent(const struct slot *slot)
{
    return slot->hidden && slot->hidden->marks & ITEM_ABSENT && !awaits_owner(slot->store, slot->hidden);
}

void slot_count_blank_read(struct slot *slot)
{
    shard_count_read(&slot->locked->shard, slot->hidden);
}

void slot_lend(struct slot *slot, struct item *item)
{
    slot->item = item;
    slot->is_lent = true;
    slot_renew_cas(slot);
}

void slot_count_lookup(struct slot *slot, bool hit)
{
    ++*(hit && !slot->was_missed ? &slot->locked->hits : &slot->locked->misses);
}

void slot_count_read(struct slot *slot)
{
    slot->item->accessed = slot->now;
    slot->item->marks |= ITEM_FETCHED;
    if (!slot->is_lent)
        shard_count_read(&slot->locked->shard, slot->item);
}

void slot_set_expiry(struct slot *slot, uint32_t expires)
{
    shard_set_expiry(&slot->locked->shard, slot->item, expires);
}

void slot_set_owner(struct slot *slot, unsigned owner)
{
    slot->item->owner = (uint16_t)owner;
    slot->store->owners[owner].count++;
}

void slot_renew_cas(struct slot *slot)
{
    slot->item->cas = ++slot->locked->last_cas;
}

void slot_choose_cas(struct slot *slot, const uint64_t *cas)
{
    if (cas)
        slot->item->cas = *cas;
}

bool slot_takes_late_write(const struct slot *slot, uint64_t cas)
{
    return cas < slot->item->cas && cas <= slot->locked->last_cas &&
           cas > slot->locked->barriers[slot->hash % BARRIERS];
}
