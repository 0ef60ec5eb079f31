#include "core/colon_keys.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/search.h"

enum { HEX_SIZE = 16 };

/* Returns whether the hash is there, and gives the place where it is or belongs. */
static bool find(const struct colon_keys *keys, uint64_t hash, size_t *place)
{
    *place = lower_bound(&hash, keys->hashes, keys->count, sizeof hash, compare_u64);
    return *place < keys->count && keys->hashes[*place] == hash;
}

static void add_hash(struct colon_keys *keys, uint64_t hash)
{
    size_t place;
    if (find(keys, hash, &place))
        return;
    if (keys->count == MAX_COLON_KEYS) {
        keys->is_incomplete = true;
        return;
    }
    keys->hashes = array_grow(keys->hashes, keys->count, sizeof hash);
    memmove(keys->hashes + place + 1, keys->hashes + place, (keys->count++ - place) * sizeof hash);
    keys->hashes[place] = hash;
    buf_printf(&keys->text, "%016" PRIx64, hash);
}

void colon_keys_add(struct colon_keys *keys, struct slice key)
{
    add_hash(keys, XXH3_64bits(key.data, key.size));
}

bool colon_keys_have(const struct colon_keys *keys, struct slice key)
{
    size_t place;
    return find(keys, XXH3_64bits(key.data, key.size), &place);
}

void colon_keys_load(struct colon_keys *keys, const char *text)
{
    char digits[HEX_SIZE + 1] = "";
    for (struct slice rest = slice_of(text ? text : ""); rest.size >= HEX_SIZE; rest = slice_after(rest, HEX_SIZE))
        add_hash(keys, strtoull(memcpy(digits, rest.data, HEX_SIZE), NULL, 16));
}

struct colon_keys colon_keys_copy(const struct colon_keys *keys)
{
    struct colon_keys copy = {.is_incomplete = keys->is_incomplete};
    for (size_t i = 0; i < keys->count; i++)
        add_hash(&copy, keys->hashes[i]);
    return copy;
}

void colon_keys_free(struct colon_keys *keys)
{
    free(keys->hashes);
    buf_free(&keys->text);
    *keys = (struct colon_keys){0};
}
