/*
 * Points out a delete rule whose keys are not the application's. Deletes that find nothing do not show that: the keys
 * may be cold, or the application may delete them first. So they only make the rule a *suspect*, for which the next
 * census looks. One key of its shape clears it.
 */
#pragma once

#include "core/state.h"

/* Gives a new route its `evidence`, which it may share with others, if its rule only deletes. */
void unmatched_join(struct core *core, struct route *route);
void unmatched_leave(struct route *route);

void unmatched_note_answer(struct route *route, bool found_key);
/* The cache has had a key of the route's. */
void unmatched_note_key(struct route *route);

bool unmatched_is_suspect(const struct route *route);
/* Whether a census now could give a verdict that none has been able to. */
bool unmatched_awaits_census(const struct route *route);
/* For a suspect of which a census saw no key. `lookalikes` is in words, and may be empty. */
void unmatched_judge(const struct core *core, struct route *route, const char *lookalikes);

/* Appends a line for each rule that has been pointed out. */
void unmatched_add_warnings(const struct core *core, struct buf *lines);
