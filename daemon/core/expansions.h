/*
 * Expands a partial key (rules/partial_key.h) into the keys that it stands for. A partial key goes through the rounds
 * of lookups like any other, so it is expanded at most once an interval, and only once its commit is visible. Each of
 * the three passes expands it afresh, as an application may have stored another key since the last.
 *
 * The keys that are cached are read again, and the others stay absent. Two things keep that safe and cheap:
 *
 * - A key that is absent because its SELECT is still running is not found. So a result is dropped if one of its key's
 *   partial keys was expanded for a commit that the SELECT could have missed.
 * - One row can concern thousands of keys. So a rule that is not prefilled has a budget of reads, and its keys beyond
 *   that are only deleted. They come back when someone asks for them.
 *
 * A store can have millions of keys for one partial key. So a rule takes only some thousands in a tick, while other
 * work goes on, and its round of lookups lasts until it has taken the last.
 */
#pragma once

#include "core/state.h"

/*
 * Tells each cache that has an index which fields to group its keys by. Once any plan has had free fields, call it
 * whenever plans have changed.
 */
void expansions_prepare_caches(struct core *core);

/* Takes a partial key that a task of the lookups' `round` has yielded. The task's plan says what it means. */
void expansions_expand(struct core *core, const struct task *task, const struct round *round,
                       const struct effect *partial_key);

/* Goes on with the expansions that were too large for one tick. Returns whether any is still unfinished. */
bool expansions_tick(struct core *core);
void expansions_free(struct core *core);

/* With `sync`, the commit waits for its keys to be deleted. There is no time to ask a cache which ones it has. */
void expansions_expand_now(struct core *core, const struct effect *partial_key);

/* For these two, the rule may be NULL. */

/*
 * Whether the task's SELECT of the key, sent at `began_ms`, may be older than a change whose expansion did not find the
 * key.
 */
bool expansions_missed(const struct core *core, const struct rule *rule, struct slice key, const struct task *task,
                       int64_t began_ms);
/* A value is being sent for the key, which a cache may be asked about before it has landed. */
void expansions_note_value(struct core *core, const struct rule *rule, struct slice key);
