/*
 * An effect is what a row's change means for one key of one rule. The core turns it into cache operations, and into
 * read tasks if the binlog did not give the value. A buffer holds effects back to back: a header, the key, the value.
 */
#pragma once

#include "base/buf.h"
#include "model/encoding.h"
#include "model/ids.h"

enum effect_op {
    EFFECT_DELETE,
    EFFECT_SET,
    EFFECT_REPLACE, /* set, if the key is cached; for a member, if its structure is */
    EFFECT_REREAD,  /* delete, then read the row again; the value holds the key's fields */
    EFFECT_QUERY,   /* run the rule's query again; the value holds the key's fields */
    EFFECT_LOOKUP,  /* ask the database which keys a change concerns; the key says which lookup, with its arguments */
};

struct effect {
    enum effect_op op;
    struct rule_id rule;
    uint32_t ttl; /* seconds, or 0 */
    struct slice key, value;
    enum encoding encoding;
};

/* Written in place, at any address. A struct that is built and then copied whole stalls the processor. */
struct __attribute__((packed, may_alias)) effect_header {
    uint16_t op, encoding;
    uint32_t rule, ttl, key_size, value_size;
};

static inline size_t effect_size(const struct effect *effect)
{
    return sizeof(struct effect_header) + effect->key.size + effect->value.size;
}

/* Writes the header and the key, and returns the place for the value. */
static inline char *effect_store_key(char *out, const struct effect *effect)
{
    struct effect_header *header = (struct effect_header *)out;
    *header = (struct effect_header){effect->op,  effect->encoding,           effect->rule.index,
                                     effect->ttl, (uint32_t)effect->key.size, (uint32_t)effect->value.size};
    if (effect->key.size)
        memcpy(header + 1, effect->key.data, effect->key.size);
    return out + sizeof *header + effect->key.size;
}

/* Writes effect_size() bytes. */
static inline void effect_store(char *out, const struct effect *effect)
{
    char *value = effect_store_key(out, effect);
    if (effect->value.size)
        memcpy(value, effect->value.data, effect->value.size);
}

/* The effect that was stored at `at`; it borrows those bytes. */
static inline struct effect effect_load(const char *at)
{
    const struct effect_header *header = (const struct effect_header *)at;
    struct slice key = {at + sizeof *header, header->key_size}, value = {key.data + key.size, header->value_size};
    return (struct effect){header->op, {header->rule}, header->ttl, key, value, header->encoding};
}

static inline void effect_append(struct buf *effects, const struct effect *effect)
{
    effect_store(buf_reserve(effects, effect_size(effect)), effect);
    effects->size += effect_size(effect);
}

/* Takes the first effect off `*effects`; false when there is none. */
static inline bool effect_next(struct slice *effects, struct effect *effect)
{
    if (effects->size == 0)
        return false;
    *effect = effect_load(effects->data);
    *effects = slice_after(*effects, effect_size(effect));
    return true;
}

static inline struct effect effect_as_delete(const struct effect *effect)
{
    return (struct effect){.op = EFFECT_DELETE, .rule = effect->rule, .key = effect->key};
}

/* The effect to send in place of one that was sent so long ago, so that the key expires when that one said. */
static inline struct effect effect_after(const struct effect *effect, int64_t age_ms)
{
    struct effect aged = *effect;
    int64_t left = effect->ttl - age_ms / 1000;
    aged.ttl = left > 0 ? (uint32_t)left : 0;
    return effect->ttl && left <= 0 ? effect_as_delete(effect) : aged;
}

static inline bool effect_has_value(const struct effect *effect)
{
    return effect->op == EFFECT_SET || effect->op == EFFECT_REPLACE;
}
