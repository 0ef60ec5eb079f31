/*
 * A computation is an EFFECT_LOOKUP for a row image that lacks a generated column of the key (sql/generated.h). In
 * place of a lookup's arguments, it carries the columns from which the server can compute that key.
 */
#pragma once

#include "rules/lookup_key.h"
#include "rules/plan.h"

/* Appends a computation for the `sources` of a watch's key. Returns false, and appends none, if one is unknown. */
bool computation_append(const struct plan *watch, const struct column_list *sources, const struct value *row,
                        struct buf *queue);

/*
 * Takes the key apart, given the rule's present plan. Returns the plan of the watch, or NULL if that is gone.
 * `row` gets the values of those sources that its table still has, and they borrow from the key.
 */
const struct plan *computation_read(const struct plan *plan, struct slice key, struct row *row);
