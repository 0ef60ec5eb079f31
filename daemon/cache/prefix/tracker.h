/*
 * Follows the prefix keys of one cache for the engine, with a thread and a connection for each server, so that a dead
 * one holds up no other. The engine asks for a *round* of reads, and each thread also reads every known scope about
 * once a second. The value in force is the highest that the servers hold, or the last one while they hold none.
 *
 * Only a number above all earlier ones proves that its keys have missed no delete. Any other change is a *doubt*, which
 * takes a resync. So is a higher value that turns up on a server which a round had to do without, and a first
 * value that comes after a delete was skipped for want of one: the cache may have evicted it, and kept its keys.
 */
#pragma once

#include "cache/prefix/prefix.h"

struct prefix_tracker;

/* The servers of a cache share one, which its last user frees. `wakeup` is signalled after each read. */
struct prefix_tracker *prefix_tracker_retain(const struct cache_setup *setup, int wakeup);
void prefix_tracker_release(struct prefix_tracker *tracker);

/* Starts a round for the scopes of these operations, and returns its number. Its reads all begin after this call. */
uint64_t prefix_tracker_ask(struct prefix_tracker *tracker, struct slice ops);
/* Whether one server has answered the round, and each of the others has too, is failing or is late. */
bool prefix_tracker_has_answered(struct prefix_tracker *tracker, uint64_t round);
/* For a delete in a scope that has been asked for. If the value is absent, the delete counts as skipped. */
struct prefix_value prefix_tracker_value(struct prefix_tracker *tracker, struct slice name);

/* The server's name may lead to another server now, so later reads take a new connection. */
void prefix_tracker_reconnect(struct prefix_tracker *tracker, size_t server);
/*
 * How many doubts there have been. Also gives the reason why a server cannot be read, or empty text. For the first
 * server it updates `record`, a text with the values that are in force as of those doubts.
 */
uint64_t prefix_tracker_report(struct prefix_tracker *tracker, size_t server, struct error *problem,
                               struct buf *record);
/* Goes on from an earlier run's record, so that a value which has changed since then is judged as any other change. */
void prefix_tracker_restore(struct prefix_tracker *tracker, const char *record);
/* Appends the prefix in force; with scopes, those of the first few, each followed by its scope. */
void prefix_tracker_describe(struct prefix_tracker *tracker, struct buf *out);
