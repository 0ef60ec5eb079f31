/* Finds the rows that referred to some parents through one foreign key, just before those parents changed. */
#pragma once

#include "capture/recent_rows.h"

struct child_search {
    struct snapshot *snapshot;
    const struct recent_rows *recent;
    size_t work; /* rows found and statements sent so far, over all calls */
};

/*
 * `parents` is a tuple of tuples: for each parent, the values that the link's foreign key refers to. Appends a tuple of
 * packed rows, each once, among which are all the children. Fails if there are too many, or the server cannot be asked.
 */
bool children_find(struct child_search *search, const struct cascade_link *link, struct slice parents,
                   struct buf *children, struct error *error);
