/* Turns the rows that a rule's query returns into the value of a key. */
#pragma once

#include "rules/plan.h"

enum { RESULT_MAX_SIZE = 16 << 20 };

/* Set `plan` and `key`, and zero the rest. */
struct result {
    const struct plan *plan;
    struct slice key;

    struct effect effect; /* has its TTL from the first row on */
    size_t rows;
    struct column_list columns;
    struct buf items, value;
};

/* Whether a query with these columns can give what the rule asks. */
bool result_check(const struct rule_config *rule, const struct table *columns, struct error *error);

/* `context` is the result. Returns false if it needs no more rows, or has grown too large. */
bool result_add(void *context, const struct table *columns, const struct value *row);
/* The effect borrows from the result. Returns false if the value would be too large. */
bool result_finish(struct result *result, struct effect *effect);
void result_free(struct result *result);
