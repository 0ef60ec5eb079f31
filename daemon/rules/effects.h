/* What a rule makes of a row, or of a change to one. Effects are appended to a queue. */
#pragma once

#include "model/tuple.h"
#include "rules/plan.h"

/* Working memory, reused from row to row. A zeroed struct is ready. */
struct renderer {
    struct buf old_key, key, value, text, filtered;
};

void renderer_free(struct renderer *renderer);

/*
 * `before` is NULL for an insert and `after` for a delete. `before` needs the columns of the plan's key and `where`,
 * and `after` its used ones. They may be one row, if an update keeps the former. With `unproven`, no value is trusted.
 * Returns false if a key that the change affects cannot be known.
 */
bool effects_of_change(const struct plan *plan, const struct value *before, const struct value *after, bool unproven,
                       struct renderer *renderer, struct buf *queue);
/* Whether this side of a change, which may be NULL, is one for which effects_of_change() returns false. */
bool effects_lack_key(const struct plan *plan, const struct value *row, struct renderer *renderer);

/* The effect for a row that meets `where`. It borrows from `renderer`. Returns false if the row has no key. */
bool effect_of_row(const struct plan *plan, const struct value *row, struct renderer *renderer, struct effect *effect);
/* The same for a query plan, but if some fields are free, it gives a partial key (partial_key.h). */
bool effect_of_fields(const struct plan *plan, uint64_t free_fields, const struct value *row, struct renderer *renderer,
                      struct effect *effect);

/*
 * The tuple of a plan's key columns is enough to find the row. It is the value of
 * an EFFECT_REREAD or an EFFECT_QUERY. tuple_of_key() appends it, or returns false if no row can have this key.
 */
bool tuple_of_key(const struct plan *plan, struct slice key, struct buf *tuple);
/* The same for the first of the key's columns, from the texts of their fields. */
bool tuple_of_fields(const struct plan *plan, const struct column_list *columns, const struct slice *fields,
                     struct buf *tuple);
void tuple_of_row(const struct plan *plan, const struct value *row, struct buf *tuple);

/*
 * Takes the key of an EFFECT_LOOKUP apart, into a value for each parameter. Returns the plan of its watch; NULL if the
 * rule's watches have been derived anew since, and that is not among them.
 */
const struct plan *effect_read_lookup(const struct plan *query_plan, struct slice key, struct value *arguments);
/* The plan of the effect's watch, if it is a lookup of which many can be run in one SELECT; otherwise NULL. */
const struct plan *effect_batching_watch(const struct plan *query_plan, const struct effect *effect);
/* Appends the effect under another id for its rule, which the key of an EFFECT_LOOKUP holds too. */
void effect_append_as(struct buf *effects, struct effect effect, struct rule_id rule);
