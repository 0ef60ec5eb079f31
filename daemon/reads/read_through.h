/*
 * The daemon's side of read-through for one embedded store: the rules that read through, and the threads that read
 * their keys. A miss goes from the store's server straight to a reader and back (store/fills.h), so neither it nor the
 * engine's loop waits for the other. The loop only keeps the readers' view of the rules and the stream up to date.
 *
 * Every function here is for the engine's thread.
 */
#pragma once

#include "core/read_through.h"
#include "source/server.h"

struct read_through;

struct read_through *read_through_new(const struct config *config, const struct cache *cache);
/* Ends the readers. Call it before the cache is closed, and read_through_free() after. Both accept NULL. */
void read_through_stop(struct read_through *through);
void read_through_free(struct read_through *through);

/* Takes in what has changed of a rule. A broken one reads nothing. */
void read_through_set_rule(struct read_through *through, const struct through_rule *rule, bool is_broken);
/* Likewise for the stream. `server` is the one that it follows. */
void read_through_set_stream(struct read_through *through, const struct through_stream *stream,
                             const struct server *server);

/* As in struct fill_rule. */
struct through_totals {
    uint64_t reads, shared, failures;
};
struct through_totals read_through_totals(const struct read_through *through, struct rule_id rule);
