/* Brings keys of a job's routes in line with the database: what a sweep and a reread have in common. */
#pragma once

#include "reads/job.h"
#include "reads/lookup.h"
#include "reads/pace.h"

struct rewrite {
    struct job *job;
    struct lookup *lookups; /* one for each of the job's routes */
    size_t held;            /* bytes in them */
    size_t current;         /* the route being looked up */
    struct pace deletes;
    struct error *error;
};

/* `delete_rate` is keys a second, or 0. */
void rewrite_init(struct rewrite *rewrite, struct job *job, int64_t delete_rate, struct error *error);

/* `route` indexes the job's routes. With no `tuple`, the row is found from the key; failing that, the key is deleted.
 */
bool rewrite_key(struct rewrite *rewrite, size_t route, struct slice key, const struct slice *tuple);

/* Does what is still held if `going`, and frees the rest. Returns whether all went well. */
bool rewrite_finish(struct rewrite *rewrite, bool going);
