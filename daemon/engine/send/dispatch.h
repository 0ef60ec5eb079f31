/*
 * Sends effects to the caches: a first pass at the commit, and a second from the ledger once the commit has settled.
 * For a query or a lookup, each pass is a place in a round.
 */
#pragma once

#include "engine/send/rounds.h"
#include "engine/send/routes.h"
#include "source/lease.h"

/* Commits that had effects, and when the first of them came. */
struct arrivals {
    uint64_t count, last_sequence;
    int64_t first_us;
};

/* Set the first three members, and zero the rest. */
struct dispatch {
    const struct config *config;
    struct routes *routes;
    struct timeline *timeline;

    struct lease *lease; /* or NULL; without its lock, no value is sent */
    struct ledger ledger;
    uint64_t open_sequence;        /* of a group whose effects are still being sent, or 0 */
    uint64_t released;             /* both passes of this group and all before it have been sent */
    struct coordinate backlog_end; /* of the binlog, at the latest attach */
    bool owes_replay; /* outbox effects were dropped, which only the binlog after the checkpoint can give again */
    bool outdates_checkpoint; /* effects count as acknowledged for a new debt, which one already formatted lacks */
    bool abandon;             /* set to make dispatch_effects() give up waiting */

    struct buf rereads;      /* settled EFFECT_REREADs, with routes as origins, for a job to take */
    uint64_t rereads_queued; /* bytes ever added to those */
    struct rounds rounds;
    uint64_t version;         /* the last that a bump rule was given */
    struct arrivals arrivals; /* since the last receipt */
    uint64_t first_passes, second_passes;
};

void dispatch_free(struct dispatch *dispatch);

/* Sends committed effects, whose origins are rules. Waits while a cache or the ledger is full; false if abandoned. */
bool dispatch_effects(struct dispatch *dispatch, struct slice effects);
/* Sends an effect of an SQL read, whose origin is a route, unless the ledger has something newer for its key. An
 * EFFECT_QUERY has failed. */
void dispatch_read(struct dispatch *dispatch, const struct effect *effect);
/* Sends what a round has found, whose origin is a rule. */
void dispatch_answer(struct dispatch *dispatch, const struct effect *answer);
/* Sends the EFFECT_DELETE or EFFECT_REREAD that a computation has made for a row rule, which is its origin. */
void dispatch_computed(struct dispatch *dispatch, const struct effect *effect);
/* An EFFECT_QUERY, whose origin is a rule, has failed, and its key has been deleted. */
void dispatch_retry(struct dispatch *dispatch, const struct effect *query);
/* If the route's cache publishes changed keys, tells its subscribers that any key of the route may have changed. */
void dispatch_announce(struct dispatch *dispatch, uint32_t route);
/* Whether the target should be given nothing more for now. */
bool dispatch_congested(const struct dispatch *dispatch, uint32_t target);

/* Reads the caches' replies, and sends the second passes that are due. Never waits. */
void dispatch_tend(struct dispatch *dispatch, int64_t now_ms);
/* Whether something sent before now may have to be sent again, so that the checkpoint has to stay where it is. */
bool dispatch_holds_checkpoint(const struct dispatch *dispatch);
/* Writes out what has been sent. Returns whether any cache has work in hand. */
bool dispatch_flush(struct dispatch *dispatch);
