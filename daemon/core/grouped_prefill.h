/*
 * A prefill that writes Redis structures whole, from one scan. The job reads every row first, and then yields one
 * structure after another, so its results can be far older than the ledger. The route therefore notes each member that
 * changes during the run. A structure with no such member is written in one command. Of any other, the members that
 * have not changed are added only if it is there, and if it is not, it is rebuilt (rebuilds.h).
 */
#pragma once

#include "core/state.h"

/* Not for a query rule, nor if another rule may have members in the same structures. */
bool grouped_prefill_is_possible(const struct core *core, const struct route *route);

/* A resync stands for changes whose members are unknown, so a run can neither begin nor go on until it is over. */
static inline bool grouped_prefill_awaits_resync(const struct route *route)
{
    return route->resync.pending.is_real || (route->resync.sweep && route->resync.running.is_real);
}

void grouped_prefill_begin(const struct core *core, struct route *route);
void grouped_prefill_note_change(struct route *route, struct slice key);
void grouped_prefill_add(struct core *core, struct route *route, const struct effect *effect);
/* Writes the structure that was added last. */
void grouped_prefill_flush(struct core *core, struct route *route);
void grouped_prefill_end(struct route *route);
