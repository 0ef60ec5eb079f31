/*
 * A sweep's search of a rule's table for the rows that have ':' in a text field of the key (core/colon_keys.h).
 * The stream shows every such row that is written, so the search, which scans the table, is only for those that were
 * there before the rule's first start, and for listed keys that stoker cannot otherwise account for.
 */
#pragma once

#include "core/colon_keys.h"

struct job;
struct job_route;

struct colon_search {
    struct colon_keys known; /* the route's, and what the search has found */
    bool is_owed;            /* whatever the listing shows */
    /* Results */
    bool was_run, is_complete;
    struct buf found; /* a tuple of keys */
};

/* Runs the route's search, unless the job already has. It ends after 5 s, or when it has found too many to remember. */
void colons_search(struct job *job, struct job_route *route);
