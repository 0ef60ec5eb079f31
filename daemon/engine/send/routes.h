/*
 * Where effects go, and what is owed there. A target is one cache server; a route is one rule's keys on one target.
 *
 * A resync is owed to a route, and is paid by a sweep and then, if the rule asks, a prefill. The sweep may start only
 * once its cause is clean on the target: settled, and acknowledged with every earlier second pass.
 */
#pragma once

#include "cache/cache.h"
#include "core/colon_keys.h"
#include "core/rebuilds.h"
#include "engine/meters.h"
#include "engine/send/timeline.h"
#include "rules/plan.h"
#include "rules/rules.h"

struct target {
    char *id; /* in the checkpoint */
    struct cache_spot spot;
    struct cache *cache;
    struct identity identity;           /* the cache's, when its changes were last acted on */
    uint64_t clean;                     /* a sequence number */
    uint64_t next_clean, next_clean_at; /* becomes `clean` when that many effects are acknowledged */
    uint64_t debts_sent;                /* the cache's `sent` when a sweep or an urgent prefill last ended */
    bool has_unpaid_loss;               /* it has lost effects since then */
    struct buf overtaken; /* effects that writes on a lost connection may yet undo, until `overtaken_until_ms` */
    int64_t overtaken_until_ms;
    struct buf in_flight; /* with a lease: the keys of values not known to have landed; the value is their number */
    struct rebuilds rebuilds;
    bool was_up;
    uint64_t refusals_logged;
    int64_t down_log_ms, refusal_log_ms;
};

struct sweep_debt {
    uint64_t first, last; /* the sequence numbers of the oldest and newest cause; 0 if there is none */
    bool deferred;        /* one more cause arises when the stream reaches `until` */
    struct coordinate until;
    bool running;
    char cause[320];
    unsigned causes_logged;      /* since the last sweep began */
    uint64_t deleted, rewritten; /* keys, by the latest sweep */
    uint64_t paid;
};

/* For overflow.c. The first two are of the current run, and the others of the last that ended. */
struct prefill_size {
    uint64_t bytes_so_far, evictions_before;
    uint64_t bytes, evicted, hot_bytes;
};

struct prefill_debt {
    bool owed;   /* one more run, from the first row */
    bool begun;  /* a run has got as far as `cursor` */
    bool urgent; /* the cache is cold, which it is not for a mere refresh */
    struct buf cursor;
    uint64_t rows;
    int64_t began_ms, took_ms; /* for those rows */
    int64_t refresh_at_ms;
    struct prefill_size size;
};

struct route {
    const struct rule *rule; /* NULL if retired: then it stands for an earlier rule's keys, until they are swept */
    uint32_t target;
    struct pattern *pattern;  /* NULL until the rule first meets its table */
    struct column_list heirs; /* prefilled routes on the same target, which may have keys that this one deletes */
    bool known;               /* the checkpoint had it */
    bool is_held;             /* its keys may be someone else's, so it is sent nothing (engine/jobs/claimer.h) */
    uint64_t epoch;           /* when the table last changed */
    struct colon_keys colon_keys;
    bool knows_old_rows; /* a sweep has searched for the colon keys of the rows from before the rule's first start */
    uint64_t unreached;  /* keys that the last sweep left, and that may be colon keys beyond those remembered */
    bool left_colons;    /* a sweep has reported keys that might be such */
    bool has_gap;    /* keys may be stale that only a listing could find: of lost outbox entries, or of rows now gone */
    uint64_t doubts; /* of the outbox: how often entries may have been lost */
    uint64_t skipped_keys, disowned_keys;
    int64_t skip_log_ms, doubt_log_ms;
    struct sweep_debt sweep;
    struct prefill_debt prefill;
    struct buf audit_cursor;
};

/* A rule has the routes from `first` up to `end`. */
struct span {
    uint32_t first, end;
};

/* Names routes by their rule and server, so also those of a config that is not yet in use. A zeroed struct is empty. */
struct route_ids {
    uint64_t *at;
    size_t count;
};

struct routes {
    struct cache_setup *setups; /* one for each cache of the config */
    size_t setup_count;
    struct target *targets;
    struct route *at; /* the array may move, but indexes last. */
    size_t target_count, count, hung_up_count;
    struct span *spans;
    size_t rule_count;
    struct route_ids to_hold; /* when they are added */
    uint64_t epoch;
    struct meters meters;
    const struct timeline *timeline;
    const struct position *position; /* the stream's */
};

/* Set `timeline` and `position` first. Opens the caches; close the routes even if that fails. */
bool routes_open(struct routes *routes, const struct config *config, int bell, struct error *error);
void routes_close(struct routes *routes);
/* Closes the caches and forgets the routes. Returns how many targets there were, whose spots and `in_flight` last. */
size_t routes_hang_up(struct routes *routes);

/* What the checkpoint calls a target. The caller frees it. */
char *routes_target_id(struct cache_spot spot);
void route_ids_add(struct route_ids *ids, struct cache_spot spot, const struct rule *rule);
/* Holds these routes, including those that are yet to be added. Takes over the ids, and leaves `ids` empty. */
void routes_hold(struct routes *routes, struct route_ids *ids);
/* Ends a hold. The route's resync then waits until the changes that it was not sent have settled. */
void routes_release(struct routes *routes, uint32_t index);

/* Adds the routes of the rules that have none yet. */
void routes_adopt_rules(struct routes *routes, const struct config *config, const struct rules *rules);
/* Adds a retired route, which takes the pattern and is owed a sweep. */
void routes_retire(struct routes *routes, uint32_t target, struct pattern *pattern, const char *cause);
/* The rule is gone. Its routes become retired ones, which are owed a sweep if it stored. */
void routes_retire_rule(struct routes *routes, uint32_t rule);
/* The rule's table has a new definition, under which its keys have this pattern; NULL if they can no longer be made. */
void routes_rebind(struct routes *routes, uint32_t rule, const struct pattern *pattern);
/* Whether the route is not held, and its cache can hold the key. Counts and reports those it cannot, those that another
 * daemon owns, and remembers those that a resync would miss. */
bool routes_admit(struct routes *routes, uint32_t route, struct slice key);
/* The route has a row with this key, which falls outside its pattern. */
void routes_note_colon(struct routes *routes, uint32_t index, struct slice key);

/* Owes a resync for a cause in the latest group of the stream. None can help the outbox, whose route says so instead.
 */
void routes_owe(struct routes *routes, uint32_t route, const char *cause);
void routes_owe_rule(struct routes *routes, uint32_t rule, const char *cause);
void routes_owe_all(struct routes *routes, const char *cause);
/* Outbox entries are lost, or commits and any that they had. */
void routes_note_gap(struct routes *routes, const char *cause);
/* Owes a resync that counts only once the stream is at `until`. With no `cause`, only if one is owed already. */
void routes_defer(struct routes *routes, uint32_t route, const char *cause, struct coordinate until);
/* Turns the deferrals that the stream has reached into causes. */
void routes_tend(struct routes *routes);

bool routes_target_has_outbox(const struct routes *routes, uint32_t target);

/* The target has been emptied, or if it is not known to be `empty`, may have gone back to older values. */
void routes_note_new_life(struct routes *routes, uint32_t target, bool empty);
/* Whether the route has keys that may be stale, and that nothing but a flush can reach. */
bool routes_needs_flush(const struct routes *routes, const struct route *route);
/* What the checkpoint knows a route by; 0 if it is retired. */
uint64_t routes_fingerprint(const struct routes *routes, const struct route *route);

/* Asks for a prefill, if the rule has one. */
void route_owe_prefill(struct route *route);
/* Forgets how far a prefill got. */
void route_reset_prefill(struct route *route);

static inline bool route_is_outbox(const struct route *route)
{
    return route->rule && route->rule->config->is_outbox;
}

static inline bool route_is_prefilled(const struct route *route)
{
    return route->rule && route->rule->config->prefill;
}

/* Whether its keys are members of shared structures that have to be whole or absent. */
static inline bool route_keeps_whole(const struct route *route)
{
    return route_is_prefilled(route) && route->pattern && route->pattern->structure;
}

static inline bool route_owes_sweep(const struct route *route)
{
    return route->sweep.first || route->sweep.deferred || route->sweep.running;
}

static inline bool route_owes_prefill(const struct route *route)
{
    return route->prefill.urgent && (route->prefill.owed || route->prefill.begun);
}

/* For messages: rule "NAME" (KEY) on SERVER. The text lasts as long as the struct. */
struct route_name {
    char text[640];
};
struct route_name routes_name(const struct routes *routes, uint32_t route);
