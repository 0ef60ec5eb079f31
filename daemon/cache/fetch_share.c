#include "cache/fetch_share.h"

#include "base/alloc.h"

static void pass_on(void *context, size_t index, uint64_t digest, uint64_t version)
{
    const struct fetch_share *share = context;
    share->whole->found(share->whole->context, share->indexes[index], digest, version);
}

void fetch_share_init(struct fetch_share *share, const struct fetch *whole)
{
    share->whole = whole;
    share->keys = xcalloc(whole->count, sizeof *share->keys);
    share->indexes = xcalloc(whole->count, sizeof *share->indexes);
    share->part =
        (struct fetch){share->keys, 0, whole->encoding, pass_on, share, whole->values, whole->flags, whole->asked};
}

void fetch_share_add(struct fetch_share *share, size_t index, struct slice key)
{
    share->indexes[share->part.count] = index;
    share->keys[share->part.count++] = key;
}

void fetch_share_free(struct fetch_share *share)
{
    free(share->indexes);
    free(share->keys);
}
