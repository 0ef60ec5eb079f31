/*
 * What the loop knows of the catalog. A worker has the catalog itself while it reads definitions, and status, health
 * and checkpoints cannot wait for that, so they read this copy.
 */
#pragma once

#include "model/ids.h"
#include "model/position.h"

struct rule_view {
    bool is_broken;      /* its keys could go stale as things stand; never set for a retired rule */
    const char *problem; /* why, if it is broken; may be NULL */
};

/* A zeroed struct is empty. */
struct schema_view {
    bool has_definitions;    /* they have been read at least once */
    bool is_stale;           /* some have to be read again, and no resync starts until they are */
    struct rule_view *rules; /* by the rule's index */
    size_t rule_count;
};

static inline bool schema_view_is_broken(const struct schema_view *view, struct rule_id rule)
{
    return rule.index < view->rule_count && view->rules[rule.index].is_broken;
}
