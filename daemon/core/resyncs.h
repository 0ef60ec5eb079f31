/*
 * Requests for resyncs. A route's requests add up to one pending resync, which a sweep (sweeps.h) answers, and then a
 * prefill if the rule has one and the sweep has not done its work. The sweep may start only once its cause is *clean*:
 * settled, with every earlier second pass of the route acknowledged. Until then a reader could still store an old value
 * behind the sweep's back.
 */
#pragma once

#include "core/state.h"

/* For a cause in the latest transaction. `since_ms` counts only if the reason is one of lag. */
void resync_request(struct core *core, struct route *route, const struct resync_cause *cause, int64_t since_ms);
/* The same, with the reason's own text, and as of now. */
void resync_request_for(struct core *core, struct route *route, enum resync_reason reason);
/* The same, for all the routes that a request names. */
void resync_request_since(struct core *core, const struct resync_request *request, int64_t since_ms);
/* If a resync is pending, makes it wait until the stream is at `until`. */
void resync_postpone(struct route *route, struct binlog_offset until);
/* Has the late pass repeat the route's resync, or make up for late passes that were lost. */
void resync_plan_repeat(struct core *core, struct route *route);
/* The same, for a resync with this reason, which may call for less. */
void resync_plan_repeat_for(struct core *core, struct route *route, enum resync_reason reason);
/* Whether the resyncs that are pending, running or planned only have to delete the keys that have no row. */
bool resync_keeps_values(const struct route *route);
/* Whether a repeat is planned, running, or will be planned. */
bool resync_needs_repeat(const struct route *route);
/* The target has been replaced or emptied. Unless it is known to be empty, it may have gone back to older values. */
void resync_replaced_target(struct core *core, const struct target *target, struct resync_cause cause, bool is_empty);
/* Ends a hold. The route's resync then waits until the changes that it was not sent have settled. */
void resync_release_hold(struct core *core, struct route *route);
/* Drops what is pending, and cancels the route's sweep. */
void resync_forget(struct core *core, struct route *route);

/* Returns whether the route's sweep may start. */
bool resync_tick(struct core *core, struct route *route);
/* The sweep starts, and answers the causes that are clean; or it ends. Unless it succeeded, they are pending again. */
void resync_begin(struct core *core, struct route *route, struct task *sweep);
void resync_end(struct route *route, bool succeeded);

/* Whether keys may be stale until a resync ends. */
static inline bool route_needs_resync(const struct route *route)
{
    return route->resync.pending.is_real || route->resync.running.is_real;
}
