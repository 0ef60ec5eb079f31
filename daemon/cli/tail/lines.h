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

/* Prints effects. Each ROWS_MARK among them says which rows those after it come from. */
void lines_add_effects(struct lines *lines, struct slice effects);
/* With a NULL `table`, that of the rule is named. */
void lines_add_resync(struct lines *lines, const struct resync_request *request, const char *database,
                      const char *table);

bool lines_want(const struct lines *lines, const struct rule_config *rule);

static inline bool lines_ended(const struct lines *lines)
{
    return lines->left == 0 || lines->outlet->ended;
}
