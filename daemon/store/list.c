/* store_list(): copies keys out a batch at a time, so that its visitor runs with no lock held. */
#include "base/buf.h"
#include "store/slot.h"

/* Appends the key's length, as one byte, and the key. */
static void collect_key(void *keys, const struct item *item)
{
    buf_add_char(keys, (char)item->key_size);
    buf_add_slice(keys, item_key(item));
}

static bool visit_collected(struct slice keys, bool (*visit)(void *context, struct slice key), void *context)
{
    while (keys.size > 0) {
        struct slice key = {keys.data + 1, (uint8_t)keys.data[0]};
        if (!visit(context, key))
            return false;
        keys = slice_after(keys, 1 + key.size);
    }
    return true;
}

void store_list(struct store *store, bool (*visit)(void *context, struct slice key), void *context)
{
    struct store_cursor cursor = {0};
    struct buf keys = {0};
    bool more;
    do {
        buf_reset(&keys);
        more = store_scan(store, &cursor, collect_key, &keys);
    } while (visit_collected(buf_slice(&keys), visit, context) && more);
    buf_free(&keys);
}
