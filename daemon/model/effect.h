/* An effect is one change to one key. Queues hold effects back to back in a buffer: a header, the key, the value. */
#pragma once

#include "base/buf.h"

enum effect_op {
    EFFECT_DELETE,
    EFFECT_SET,
    EFFECT_REPLACE, /* set, if the key is cached; for a member, if its structure is */
    EFFECT_REREAD,  /* delete, then read the row again; the value holds the key's fields */
    EFFECT_RESYNC,  /* the rule's keys are uncertain; the value says why. Reaches only a cache that publishes. */
    EFFECT_QUERY,   /* run the rule's query again; the value holds the key's fields */
    EFFECT_LOOKUP,  /* ask the database which keys a change concerns; the key says which lookup, with its arguments */
};

enum encoding {
    ENCODING_TEXT, /* JSON, or a template's bytes */
    ENCODING_PHP,
    ENCODING_PICKLE,
    ENCODING_HASH,    /* a tuple of names and texts */
    ENCODING_LIST,    /* a tuple */
    ENCODING_MEMBERS, /* effects on the members of a shared structure (model/member.h), which are applied as one */
};

struct effect {
    enum effect_op op;
    uint32_t origin; /* whose effect it is: a rule's index, or a route's once it has a cache server */
    uint32_t ttl;    /* seconds, or 0 */
    struct slice key, value;
    enum encoding encoding;
};

/* Written in place, at any address. A struct that is built and then copied whole stalls the processor. */
struct __attribute__((packed, may_alias)) effect_header {
    uint16_t op, encoding;
    uint32_t origin, ttl, key_size, value_size;
};

static inline size_t effect_size(const struct effect *effect)
{
    return sizeof(struct effect_header) + effect->key.size + effect->value.size;
}

/* Writes the header and the key, and returns the place for the value. */
static inline char *effect_store_key(char *out, const struct effect *effect)
{
    struct effect_header *header = (struct effect_header *)out;
    *header = (struct effect_header){effect->op,  effect->encoding,           effect->origin,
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
    return (struct effect){header->op, header->origin, header->ttl, key, value, header->encoding};
}

static inline void effect_append(struct buf *queue, const struct effect *effect)
{
    effect_store(buf_reserve(queue, effect_size(effect)), effect);
    queue->size += effect_size(effect);
}

/* Takes the first effect off `*queue`; false when there is none. */
static inline bool effect_next(struct slice *queue, struct effect *effect)
{
    if (queue->size == 0)
        return false;
    *effect = effect_load(queue->data);
    *queue = slice_after(*queue, effect_size(effect));
    return true;
}

static inline struct effect effect_as_delete(const struct effect *effect)
{
    return (struct effect){.op = EFFECT_DELETE, .origin = effect->origin, .key = effect->key};
}
