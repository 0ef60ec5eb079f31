/* The key of an EFFECT_LOOKUP, which no cache sees: its kind in one byte, its rule's index in four, and then a body. */
#pragma once

#include "base/cursor.h"
#include "model/effect.h"

enum lookup_kind {
    LOOKUP_ARGUMENTS,   /* for a watch's lookup: the watch's id(4), a state(1) for each argument, and their tuple */
    LOOKUP_COMPUTATION, /* computation.h */
    LOOKUP_PARTIAL_KEY, /* partial_key.h */
};

enum { LOOKUP_RULE_AT = 1, LOOKUP_BODY_AT = 5 };

static inline void lookup_key_begin(struct buf *key, enum lookup_kind kind, uint32_t rule)
{
    buf_add_le(key, kind | (uint64_t)rule << 8, LOOKUP_BODY_AT);
}

static inline struct cursor lookup_key_body(struct slice key)
{
    return cursor_over(slice_after(key, LOOKUP_BODY_AT));
}

static inline bool effect_is_lookup(const struct effect *effect, enum lookup_kind kind)
{
    return effect->op == EFFECT_LOOKUP && effect->key.data[0] == (char)kind;
}
