/* Looks at the source's hosts every few seconds, on its own thread, for what the stream itself would never show. */
#pragma once

#include "source/unlogged.h"

enum failover_finding {
    FAILOVER_NONE,
    FAILOVER_MOVED,   /* another server should be followed now, or this one is cut off from its cluster */
    FAILOVER_REFUSED, /* the server has stopped logging what stoker needs */
};

struct failover_monitor;

struct failover_monitor *failover_monitor_start(const struct config *config, const struct server *followed);
void failover_monitor_stop(struct failover_monitor *monitor);

/* A switchover begins by making the source read-only, so the monitor then looks often for a while. */
void failover_monitor_note_read_only(struct failover_monitor *monitor, bool is_read_only);

/* False once the followed server has been seen with settings under which a crash can lose commits. */
bool failover_monitor_saw_durable(struct failover_monitor *monitor);
/*
 * The latest finding. Unless it is FAILOVER_NONE, this sets `reason`. For FAILOVER_MOVED, `successor` gets the new
 * primary's identity, or empty text.
 */
enum failover_finding failover_monitor_finding(struct failover_monitor *monitor, struct error *reason, char *successor);

/*
 * Moves what has been found since the last call into zeroed signs; their `now` stays 0 if there has been no look. A
 * `period` with a new end starts a new search for tables.
 */
void failover_monitor_take_signs(struct failover_monitor *monitor, struct unlogged_period period,
                                 struct unlogged_signs *signs);
