#include "engine/batch.h"

#include <xxhash.h>

#include "base/per_row.h"

/* A batch is coalesced each time that it has doubled. A small one stays in the processor's cache. */
enum { FIRST_COALESCED_SIZE = 1 << 20, FULL_SIZE = 512 << 10, FULL_SIZE_IF_HOT = 4 << 20, KEYS_PER_SAMPLE = 64 };

/* One effect of the batch. */
struct place {
    size_t offset;
    uint32_t hash;
    bool is_superseded;
};

void batch_free(struct batch *batch)
{
    buf_free(&batch->effects);
    buf_free(&batch->places);
    buf_free(&batch->slots);
}

/* What a replace does depends on whether the key is cached, so it needs an earlier set or delete to be sent. */
static bool supersedes(const struct effect *later, const struct effect *earlier)
{
    return later->op != EFFECT_REPLACE || earlier->op == EFFECT_REPLACE;
}

static size_t list_places(struct batch *batch)
{
    struct effect effect;
    batch->places.size = 0;
    for (size_t offset = 0; offset < batch->effects.size; offset += effect_size(&effect)) {
        effect = effect_load(batch->effects.data + offset);
        uint64_t hash = XXH3_64bits_withSeed(effect.key.data, effect.key.size, batch->seed + effect.rule.index);
        *(struct place *)buf_reserve(&batch->places, sizeof(struct place)) =
            (struct place){offset, (uint32_t)hash, false};
        batch->places.size += sizeof(struct place);
    }
    return batch->places.size / sizeof(struct place);
}

/* Returns false if the two are effects on different keys. */
static bool meet(const struct batch *batch, struct place *earlier, const struct place *later)
{
    if (earlier->hash != later->hash)
        return false;
    struct effect first = effect_load(batch->effects.data + earlier->offset);
    struct effect second = effect_load(batch->effects.data + later->offset);
    bool is_same_key = first.rule.index == second.rule.index && slice_equal(first.key, second.key);
    earlier->is_superseded = is_same_key && supersedes(&second, &first);
    return is_same_key;
}

/* A hash table has each key's latest place, counted from 1. Returns whether any key came twice. */
static bool mark_superseded(struct batch *batch, struct place *places, size_t count)
{
    size_t slot_count = 16;
    bool has_repeats = false;
    while (slot_count < 4 * count)
        slot_count *= 2;
    uint32_t *slots = memset(buf_reserve(&batch->slots, slot_count * sizeof *slots), 0, slot_count * sizeof *slots);
    for (uint32_t i = 0; i < count; i++) {
        size_t slot = places[i].hash & (slot_count - 1);
        while (slots[slot] && !meet(batch, &places[slots[slot] - 1], &places[i]))
            slot = (slot + 1) & (slot_count - 1);
        has_repeats = has_repeats || slots[slot];
        slots[slot] = i + 1;
    }
    return has_repeats;
}

static void drop_superseded(struct batch *batch, const struct place *places, size_t count)
{
    struct buf *effects = &batch->effects;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = (i + 1 < count ? places[i + 1].offset : effects->size) - places[i].offset;
        if (places[i].is_superseded)
            continue;
        memmove(effects->data + kept, effects->data + places[i].offset, size);
        kept += size;
    }
    batch->dropped_bytes += effects->size - kept;
    effects->size = kept;
}

PER_ROW static void coalesce(struct batch *batch)
{
    if (batch->coalesced_size == batch->effects.size)
        return;
    size_t count = list_places(batch);
    struct place *places = (struct place *)batch->places.data;
    if (count > 1 && mark_superseded(batch, places, count))
        drop_superseded(batch, places, count);
    batch->coalesced_size = batch->effects.size;
}

/* Whether most keys of a coalesced batch were in the last few too, going by a sample. */
static bool keys_recur(struct batch *batch)
{
    const struct place *places = (const struct place *)batch->places.data;
    int balance = 0;
    for (size_t i = 0; i < batch->places.size / sizeof *places; i++) {
        uint32_t hash = places[i].hash, *sample = &batch->samples[hash / KEYS_PER_SAMPLE % BATCH_SAMPLES];
        if (hash % KEYS_PER_SAMPLE > 0 || places[i].is_superseded)
            continue;
        balance += *sample == hash ? 1 : -1;
        *sample = hash;
    }
    return balance > 0;
}

static bool is_full(const struct batch *batch)
{
    return batch->coalesced_size > (batch->has_hot_keys ? FULL_SIZE_IF_HOT : FULL_SIZE);
}

bool batch_add(struct batch *batch, struct slice effects)
{
    buf_add_slice(&batch->effects, effects);
    if (batch->effects.size >= FIRST_COALESCED_SIZE && batch->effects.size >= 2 * batch->coalesced_size)
        coalesce(batch);
    return is_full(batch);
}

struct slice batch_take(struct batch *batch)
{
    coalesce(batch);
    batch->has_hot_keys =
        keys_recur(batch) || (batch->dropped_bytes > 0 && batch->dropped_bytes >= batch->effects.size);
    return buf_slice(&batch->effects);
}

void batch_clear(struct batch *batch)
{
    buf_reset(&batch->effects);
    buf_reset(&batch->places);
    buf_reset(&batch->slots);
    batch->coalesced_size = batch->dropped_bytes = 0;
}
