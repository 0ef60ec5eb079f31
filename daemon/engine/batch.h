/*
 * The effects of consecutive commits, on their way to the core. Only a key's latest state matters, so a batch drops
 * each effect that a later one supersedes. What is left keeps its order.
 */
#pragma once

#include "model/effect.h"

enum { BATCH_SAMPLES = 4096 };

/* A zeroed struct is empty. Set `seed` at random, as keys are users' text. */
struct batch {
    uint64_t seed;
    /* The last batch lost at least half of its effects, or would have if it had been larger. So this one may be. */
    bool has_hot_keys;

    struct buf effects;
    size_t coalesced_size; /* no effect within so many bytes supersedes another */
    size_t dropped_bytes;
    uint32_t samples[BATCH_SAMPLES]; /* hashes of some keys of the latest batches */
    struct buf places, slots;        /* working memory */
};

void batch_free(struct batch *batch);

/* Copies the effects in. Returns whether the batch is full, and should be taken. */
bool batch_add(struct batch *batch, struct slice effects);
/* Gives the effects that are left, which are valid until batch_clear(). */
struct slice batch_take(struct batch *batch);
void batch_clear(struct batch *batch);
