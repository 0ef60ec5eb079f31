/* One write to one cache server: all that a driver is ever asked to do. */
#pragma once

#include "model/effect.h"

enum cache_verb {
    CACHE_DELETE = EFFECT_DELETE,
    CACHE_SET = EFFECT_SET,
    CACHE_REPLACE = EFFECT_REPLACE, /* set, if the key is cached; for a member, if its structure is */
    CACHE_ANNOUNCE,                 /* tell subscribers that any key of the template in `key` may have changed */
    CACHE_FILL, /* a prefill's replace of a member, or its ENCODING_MEMBERS. No change is lost if it is refused. */
};

struct cache_op {
    enum cache_verb verb;
    struct route_id route; /* a driver only hands it back, when it reports on the operation */
    uint32_t ttl;          /* seconds, or 0 */
    struct slice key, value;
    enum encoding encoding;
};

/* For a delete, a set or a replace. */
static inline struct cache_op cache_op_of(struct route_id route, const struct effect *effect)
{
    return (struct cache_op){
        (enum cache_verb)effect->op, route, effect->ttl, effect->key, effect->value, effect->encoding};
}

static inline struct cache_op cache_op_as_delete(const struct cache_op *op)
{
    return (struct cache_op){CACHE_DELETE, op->route, .key = op->key};
}

/* A buffer holds operations back to back, in the layout of effects. */
static inline void cache_op_append(struct buf *ops, const struct cache_op *op)
{
    effect_append(
        ops, &(struct effect){(enum effect_op)op->verb, {op->route.index}, op->ttl, op->key, op->value, op->encoding});
}

/* Takes the first operation off `*ops`; false when there is none. */
static inline bool cache_op_next(struct slice *ops, struct cache_op *op)
{
    struct effect stored;
    if (!effect_next(ops, &stored))
        return false;
    *op = cache_op_of((struct route_id){stored.rule.index}, &stored);
    return true;
}
