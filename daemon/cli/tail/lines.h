/* Effects as JSON lines. docs/commands.md lists the members. */
#pragma once

#include "binlog/rows.h"
#include "catalog/catalog.h"
#include "cli/tail/outlet.h"

/* Set the members before `table`, and zero the rest. */
struct lines {
    const struct config *config;
    const struct catalog *catalog;
    const struct position *position; /* after the transaction */
    struct outlet *outlet;
    const char *rule; /* the only one to print, or NULL */
    bool shows_values;
    size_t left; /* lines to print */

    struct buf table; /* whose rows the effects come from */
    enum rows_kind change;
};

/* Appends a mark to a transaction's effects: those that follow come from such rows of this table. */
void lines_mark(struct buf *effects, const struct watched *watched, enum rows_kind change);
/* Prints effects and takes note of marks. `context` is the lines. Returns false once no more are wanted. */
bool lines_add_effects(void *context, struct slice effects);
/* Without a table, that of the rule is named. */
void lines_add_resync(struct lines *lines, uint32_t rule, const struct watched *watched, struct slice cause);

bool lines_want(const struct lines *lines, const struct rule_config *rule);

static inline bool lines_ended(const struct lines *lines)
{
    return lines->left == 0 || lines->outlet->ended;
}
