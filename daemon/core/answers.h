/*
 * Keeps a query's answer from a key's first pass until its second, which can then send it again, as a row rule's does,
 * and need not run the query twice. That is sound if the answer is known to have seen the commit, and no later change
 * has reached the key. Otherwise, or if the answers have outgrown their memory, the query is run.
 */
#pragma once

#include "core/state.h"

/* Takes an answer whose SELECT began once the source had shown transaction `seen`. */
void answers_keep(struct core *core, const struct effect *answer, uint64_t seen);
/* For when a change has reached the key. */
void answers_forget(struct core *core, struct slice key);
/* Sends the second pass of a transaction's EFFECT_QUERY, if a kept answer will do. Returns whether it has. */
bool answers_repeat(struct core *core, const struct effect *query, uint64_t sequence);
/* Drops the answers whose second passes are over. */
void answers_trim(struct core *core);
