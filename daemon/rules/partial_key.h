/*
 * A change that leaves some fields of the key free, such as a page number, concerns every key with the same tied
 * fields. Its effect is an EFFECT_LOOKUP of a *partial key*, which the core expands into whole keys
 * (core/expansions.h).
 *
 * A partial key's *name* is the key with a NUL for each free field. A set of fields has bit i for the key's field i.
 */
#pragma once

#include "rules/lookup_key.h"
#include "rules/plan.h"

struct partial_key {
    uint64_t free_fields;
    struct slice name;
    struct value row[TEMPLATE_MAX_FIELDS]; /* of the query plan's table; only the tied fields are set */
    struct slice cached;                   /* in a lookup's result: a flag for each combination of values, or empty */
};

/* The key and the value of the effect for a row of the plan's table. The first is like template_render(). */
enum value_state partial_key_render(const struct plan *plan, uint64_t free_fields, const struct value *row,
                                    struct buf *scratch, struct buf *key);
void partial_key_add_tied(const struct plan *plan, uint64_t free_fields, const struct value *row, struct buf *value);

bool effect_is_partial(const struct effect *effect);
/* Appends its name, with a '*' for each free field. */
void partial_key_describe(const struct effect *effect, struct buf *text);
uint64_t partial_key_free_fields(const struct effect *effect);
/* Takes such an effect apart, given the rule's query plan. It borrows from the effect. */
void partial_key_read(struct partial_key *partial, const struct plan *plan, const struct effect *effect);

/* Replaces `name` with that of the partial key which a whole one has. Returns false if the pattern does not match. */
bool partial_key_name_of(const struct pattern *pattern, uint64_t free_fields, struct slice key, struct buf *name);

/* Whether the key has a partial key for each of a query plan's sets of free fields. If not, changes would miss it. */
bool partial_keys_reach(const struct plan *plan, struct slice key);

/* How a partial key's keys are found. */
enum expansion {
    EXPAND_FROM_INDEX, /* the embedded store lists those that it has */
    EXPAND_TO_ALL,     /* each combination of `values` is deleted, or stored if a prefill would store it */
    EXPAND_TO_CACHED,  /* the caches are asked which combinations they have, and only those are stored again */
};
enum expansion plan_expansion(const struct plan *plan, uint64_t free_fields);
