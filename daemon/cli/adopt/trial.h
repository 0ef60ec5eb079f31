/*
 * Decides whether a layout is the key of one table. Small integers are in every table, and a wrong rule deletes
 * someone's data, so that most of the sampled keys have a row is never enough. Either the key has no words but the
 * names of the table and its columns, or the cached values hold the rows' text.
 */
#pragma once

#include "cli/adopt/key_layout.h"
#include "cli/adopt/verdicts.h"

struct trial {
    struct verdicts *verdicts;
    const struct proposals *tables;
    const struct cache_setup *cache;
    struct sql *sql;

    size_t group;
    size_t namespace_size; /* of the outline's start, whose words say nothing of this key */
    bool needs_name;       /* tables that the key does not name are not tried */
};

/* Adds a rule, and gives it to the groups that it covers; or else sets the group's `why_not`. */
bool trial_run(const struct trial *trial, struct slice outline, struct error *error);
