/* What the daemon does to keys, as the database changes. */
#include "store/state.h"

/* Opens a slot for a change by the daemon, which ends the item, and outdates every cas given out for the key so far. */
static void open_for_daemon(struct slot *slot, struct store *store, struct slice key)
{
    slot_open(slot, store, key);
    slot_take_hidden(slot);
    slot->locked->barriers[slot->hash % BARRIERS] = slot->locked->last_cas;
    if (slot->item && !(slot->item->marks & ITEM_BLANK))
        store->owners[slot->item->owner].count--;
}

static bool key_fits(struct slice key)
{
    return key.size > 0 && key.size <= STORE_MAX_KEY;
}

bool store_put(struct store *store, unsigned owner, struct slice key, struct slice value, uint32_t flags, uint32_t ttl,
               bool only_if_present)
{
    if (!key_fits(key) || value.size > STORE_MAX_VALUE) {
        store_delete(store, key);
        return false;
    }
    struct slot slot;
    open_for_daemon(&slot, store, key);
    if (slot.item || !only_if_present) {
        slot_write(&slot, value, flags, item_expiry_after(ttl, slot.now));
        slot_set_owner(&slot, owner);
        slot.item->hidden = store->owners[owner].state != OWNER_SHOWN;
    }
    slot_close(&slot);
    return true;
}

bool store_delete(struct store *store, struct slice key)
{
    if (!key_fits(key))
        return false;
    struct slot slot;
    open_for_daemon(&slot, store, key);
    bool present = slot.item != NULL;
    slot_erase(&slot);
    slot_close(&slot);
    return present;
}

bool store_has(struct store *store, struct slice key)
{
    if (!key_fits(key))
        return false;
    struct slot slot;
    slot_open(&slot, store, key);
    bool has_item = slot.item || slot.hidden;
    slot_close(&slot);
    return has_item;
}

void store_forget_placeholders(struct store *store)
{
    store->era++;
}

void store_forget_blanks(struct store *store)
{
    store->oldest_absence = ++store->era;
}
