#include "store/prefetch.h"

#include "store/state.h"

void prefetch_begin(struct prefetch *prefetch, const struct store *store, enum prefetch_purpose purpose)
{
    prefetch->store = store;
    prefetch->lines = purpose;
    prefetch->count = 0;
}

void prefetch_add(struct prefetch *prefetch, struct slice key)
{
    if (prefetch->count == PREFETCH_KEYS)
        prefetch_finish(prefetch);
    prefetch->hashes[prefetch->count++] = index_hash(prefetch->store->seed, key);
}

/* The loops are tight, as the processor overlaps only the waits of instructions that are close together. */
void prefetch_finish(struct prefetch *prefetch)
{
    const struct store *store = prefetch->store;
    const struct index *indexes[PREFETCH_KEYS];
    for (unsigned i = 0; i < prefetch->count; i++) {
        indexes[i] = &store->shards[shard_number(store, prefetch->hashes[i])].shard.index;
        index_prefetch_bucket(indexes[i], prefetch->hashes[i]);
    }
    for (unsigned i = 0; i < prefetch->count; i++)
        index_prefetch_chain(indexes[i], prefetch->hashes[i], prefetch->lines);
    prefetch->count = 0;
}
