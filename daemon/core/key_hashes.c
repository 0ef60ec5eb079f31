#include "core/key_hashes.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/search.h"

static uint64_t hash_of(const struct key_hashes *set, struct slice key, uint64_t tag)
{
    return XXH3_64bits_withSeed(key.data, key.size, XXH3_64bits_withSeed(&tag, sizeof tag, set->seed));
}

void key_hashes_add(struct key_hashes *set, struct slice key, uint64_t tag)
{
    uint64_t hash = hash_of(set, key, tag);
    buf_add(&set->hashes, &hash, sizeof hash);
}

void key_hashes_sort(struct key_hashes *set)
{
    if (set->hashes.size > 0)
        qsort(set->hashes.data, set->hashes.size / sizeof(uint64_t), sizeof(uint64_t), compare_u64);
}

bool key_hashes_have(const struct key_hashes *set, struct slice key, uint64_t tag)
{
    uint64_t hash = hash_of(set, key, tag);
    return set->hashes.size > 0 &&
           bsearch(&hash, set->hashes.data, set->hashes.size / sizeof hash, sizeof hash, compare_u64);
}
