/*
 * The core's state, private to this folder. Each part is changed only by the file that its comment names.
 *
 * Two counters order things. A *sequence number* belongs to a transaction (timeline.h). A *ticket* belongs to a piece
 * of work, such as a write or a key to read, so "all work up to a ticket is done" takes one comparison for each queue.
 *
 * A `since_ms` is the earliest time at which the commit behind some work can have happened, and is what lag is measured
 * from. It is NOT_STALE for work that no old value is known to be waiting for.
 */
#pragma once

#include <xxhash.h>

#include "base/backoff.h"
#include "base/clock.h"
#include "core/ledger.h"
#include "core/rebuilds.h"
#include "core/spill.h"
#include "core/status.h"
#include "core/ticket_table.h"
#include "core/timeline.h"

#define NOT_STALE INT64_MAX
#define NO_TICKET UINT64_MAX

enum { RETRY_MS = 1000, MAX_RETRY_MS = 30000 };

/* writes.c: a route's way to its cache. */
struct writes {
    struct spilling_queue queue;
    int64_t queued_since_ms;       /* when the queue was last empty */
    uint64_t issued, acknowledged; /* tickets: of the latest write, and up to which all are in the cache */
    uint64_t receipt_ticket,
        receipt_sent; /* the first becomes `acknowledged` when the cache has acknowledged the second */
    struct write_age {
        uint64_t last_ticket;
        int64_t since_ms;
    } * ages; /* of the writes that are not acknowledged; both members rise from each to the next */
    size_t age_count;
    bool announces; /* a resync, to the cache's subscribers, once the queue is empty */
};

/* pass_logs.c: keys whose next pass is waiting in scratch storage. */
enum log_kind {
    LOG_SECOND, /* what the ledger had no room for */
    LOG_LATE,
    LOG_KINDS
};

struct pass_log {
    struct spill entries;
    uint64_t oldest_ticket; /* among those and the ones in hand, or NO_TICKET */
    int64_t oldest_due;
    struct buf in_hand;     /* keys that have been taken out, and have yet to be compared */
    uint64_t in_hand_until; /* the ticket of the last of those */
    bool has_recovered;     /* some of those are from before the start */
    struct task *comparison;
    struct backoff backoff;
};

/* warmup.c: keys that were deleted for want of a value, and are to be read again. */
struct warmup {
    struct spilling_queue cold;
    struct key_queue failed; /* they go back to `cold` when the backoff is over */
    struct backoff backoff;
    struct task *task;
    uint64_t task_ticket;
    uint64_t repair_ticket; /* of the latest key that a repair deleted, rather than a change in the stream */
    int64_t next_ms, busy_since_ms, log_ms;
};

/* What the requests that one sweep answers have in common. */
struct resync_need {
    bool is_real;       /* it is more than the late pass's repeat */
    bool repeats;       /* see struct resync_reason_info */
    bool deletes_first; /* the rule's queries are overloaded, so its keys are deleted at once and read later */
    int64_t since_ms;
    bool changes_values; /* otherwise only the keys that have no row are deleted */
    bool empties;        /* see struct resync_reason_info */
};

/* resyncs.c and sweeps.c */
struct resync {
    uint64_t first, last; /* the sequence numbers of the oldest and newest pending cause; 0 if there is none */
    uint64_t latest;      /* that of the newest cause, also once it has been seen to */
    bool is_deferred;     /* one more cause arises when the stream reaches `until` */
    struct binlog_offset until;
    struct resync_need pending, running;
    /* Once the writes up to the ticket are acknowledged, the cache has both passes of the transactions up to the
     * number. */
    uint64_t clean_ticket, clean_sequence;
    int64_t clean_since_ms;                           /* of the transactions after those */
    int64_t repeat_at_ms;                             /* or 0 */
    bool repeats_again;                               /* after that, for late passes that it comes too early for */
    bool repeat_changes_values, again_changes_values; /* as in struct resync_need */
    struct key_hashes vouched;                        /* vouched.c */
    uint64_t request_ticket;                          /* a checkpoint that is made after this holds the pending need */
    int64_t waits_until_ms;                           /* for the other servers of its pool to become due; or 0 */
    struct task *sweep;
    const struct sweep_method *method; /* in that task */
    struct backoff backoff;
    struct resync_cause cause; /* the latest */
    bool has_cause;
    unsigned causes_logged;      /* since the last sweep began */
    uint64_t deleted, rewritten; /* keys, by the latest sweep */
    uint64_t count;
    uint64_t done_ticket; /* the last write of the latest sweep or urgent prefill */
};

/* prefill_size.c. The first two are of the current run, and the others of the last that ended. */
struct prefill_size {
    uint64_t bytes_so_far, evictions_before;
    uint64_t bytes, evicted, hot_bytes;
};

/* The most that is written as one command. Before version 7, Redis takes a million words. */
enum { MAX_DRAFT_OPS = 200000, MAX_DRAFT_SIZE = 32 << 20 };

/* grouped_prefill.c */
struct grouped_prefill {
    bool is_running;
    bool has_overflowed;     /* too much changed, so the run is made again member by member */
    struct ledger changed;   /* the keys of members, and of their structures */
    struct buf key, members; /* the structure that is being collected, and its effects */
    size_t count;
};

/* prefills.c */
struct prefill {
    bool is_pending;  /* one more run, from the first row */
    bool has_begun;   /* a run has got as far as `cursor` */
    bool was_dropped; /* a run or some keys were given up, so it needs a run once nothing else is pending */
    bool is_urgent;   /* the cache is cold, which it is not for a mere refresh */
    struct buf cursor;
    uint64_t rows;
    int64_t began_ms, took_ms; /* for those rows */
    int64_t refresh_at_ms;
    int64_t since_ms; /* where keys cannot be listed, the prefill is what repairs them */
    struct backoff backoff;
    struct prefill_size size;
    struct grouped_prefill grouped;
    uint64_t unlogged_ticket; /* a run of structures is logged as done once this write is acknowledged; or 0 */
};

/* claims.c: whether a pattern that a route got while running may be swept and prefilled. */
struct route_claim {
    enum { CLAIM_GRANTED, CLAIM_PENDING, CLAIM_FAILED } state; /* it has failed if the last survey did not grant it */
    struct pattern *granted; /* until it is granted: the route's last pattern that was, or NULL */
};

/* activity.c */
struct activity {
    uint64_t changes, writes;
    uint64_t sampled_deletes, found_deletes;
    int64_t changed_ms;    /* of the latest change */
    int64_t sample_due_ms; /* when the allowance of samples will be whole again */
    int64_t unsampled_ms;  /* of the latest first pass that was no sample; or 0 */
};

/* unmatched.c: whether a delete rule's keys occur in a cache. Its routes there share this, over all its tables too. */
struct delete_evidence {
    size_t route_count;
    bool has_had_keys;
    uint64_t misses;          /* sampled deletes since the last sign of a key */
    uint64_t examined_misses; /* when a census last looked for its keys */
    uint64_t census;          /* the ticket of that census */
    char *complaint;          /* or NULL */
};

/* One rule's keys on one cache server. routes.c makes and retires them. */
struct route {
    struct route_id id;
    const struct rule *rule; /* NULL if retired: then it stands for a former rule's keys, until they are swept */
    struct target *target;
    enum route_state state;
    struct pattern *pattern;     /* NULL until the rule first meets its table */
    struct column_list overlaps; /* the other routes of the target whose templates may give the same keys */
    uint64_t epoch;              /* when its table last changed */
    uint64_t unshielded;         /* the latest transaction that has a key outside the ledger while it is unsettled */
    uint64_t unsent;             /* the latest transaction with a value in the ledger that the cache may lack */
    bool has_gap; /* keys may be stale that only a listing could find: of lost outbox entries, or of rows now gone */

    bool is_hidden; /* restored.c: clients do not see its keys until it has caught up */

    struct route_claim claim;
    struct writes writes;
    struct pass_log logs[LOG_KINDS];
    struct warmup warmup;
    struct resync resync;
    struct prefill prefill;
    char *sweep_problem, *prefill_problem; /* or NULL */

    struct colon_keys colon_keys;
    bool knows_old_rows; /* a sweep has searched for the colon keys of the rows from before the rule's first start */
    bool warned_of_colons;
    uint64_t unreached; /* keys that the last sweep left, and that may be colon keys beyond those remembered */
    uint64_t outbox_doubts, skipped_keys, disowned_keys;
    int64_t skip_log_ms, failure_log_ms;
    struct activity activity;
    struct delete_evidence *evidence; /* NULL unless its rule only deletes */
    struct buf audit_cursor;
    struct buf audit_keys; /* census.c: a tuple of cached keys that have yet to be audited */
    bool audited_keys;     /* its last audit started from those, and not from rows */
};

/* One cache server. */
struct target {
    uint32_t index;
    char *name; /* in the checkpoint */
    struct cache_server server;
    struct cache *cache;
    const struct cache_capabilities *can;
    bool reads_through; /* for some rule, now or earlier */

    /* writes.c */
    size_t window;                  /* the most bytes that the driver is given to hold */
    size_t drained, drained_before; /* bytes that left the driver in this period, and in the last */
    int64_t period_ms;
    int64_t moved_ms;       /* when the backlog last shrank, or was empty */
    bool was_empty;         /* at that time */
    int64_t round_trip_ms;  /* the shortest wait for an answer after an empty backlog; 0 until there has been one */
    struct route **waiting; /* the routes that have queued writes, which take turns */
    size_t waiting_count, turn;
    struct buf in_flight; /* with a lock: the keys of values not known to have landed; the value is their number */

    /* cache_events.c */
    struct identity identity; /* the cache's, when its changes were last acted on */
    bool has_unrepaired_loss; /* it has lost writes since a sweep or an urgent prefill last ended */
    struct buf overtaken;     /* operations that a lost connection may yet repeat, until `overtaken_until_ms` */
    int64_t overtaken_until_ms;
    bool was_up;
    uint64_t refusals_logged;
    int64_t down_log_ms, refusal_log_ms;

    /* rebuilds.c and rebuilder.c */
    struct rebuilds rebuilds;
    struct rebuilder {
        struct task *task;
        unsigned halvings; /* of how many structures a task takes, so that their drafts fit in memory */
        unsigned failures; /* in a row */
        bool scans;        /* the last task had to scan a table */
        int64_t began_ms, retry_at_ms, log_ms;
    } rebuilder;

    /* census.c, on the first server of a cache */
    int64_t census_ms;      /* when the last ended; 0 before the first */
    uint64_t census_rounds; /* of the audit, that its cost calls for until the next */

    /* claims.c */
    struct task *survey;
    int64_t survey_at_ms, survey_ended_ms, survey_log_ms; /* the first is when to repeat one */
    struct error claim_problem; /* why the last survey left a route waiting; empty text if it did not */
};

/* queries.c: keys or lookups that are read together. */
struct round {
    struct key_queue keys;  /* that no task has */
    struct key_queue taken; /* that one has, and has not answered */
    uint64_t ticket;        /* of the oldest; 0 if the round is empty */
    uint64_t newest;        /* of lookups: no later transaction has its second or late pass here */
    size_t later_passes;    /* how many second and late passes have joined it */
    int64_t born_ms, since_ms;
    bool is_overdue; /* its keys have been deleted */
};

struct rounds {
    struct round waiting, reading;
    struct position position; /* at which `reading` began, after which transaction, and when */
    uint64_t sequence;
    int64_t begun_ms;
    bool was_settled;
    size_t task_count;
};

struct rule_state {
    const struct rule *rule;
    struct plan *plan; /* or NULL */
    uint32_t first_route, end_route;
    struct rounds *queries, *lookups; /* NULL until it has had one */
    uint64_t resynced_until;          /* the last transaction whose lookups were given up for a resync */
    uint64_t reads, failed_reads;
    int64_t reads_due_ms;     /* expansions.c */
    struct group_walk *walks; /* likewise: the unfinished ones of the lookups' round */
    size_t walk_budget;       /* likewise: how many more keys they may take until the next tick */
    int64_t log_ms;
};

/* tasks.c: a read task, with what the core remembers of it. */
struct task {
    struct read_task read; /* first, so that either pointer leads to the other */
    struct task *next;
    uint64_t ticket;     /* the latest when it was started */
    struct rule_id rule; /* of queries or lookups */
    bool is_final;       /* of lookups: one of them has no further pass to come */
    bool had_late_pass;  /* of keys that are read again: their results need no other */
};

enum save_stage { SAVE_IDLE, SAVE_RELEASING, SAVE_QUERYING, SAVE_WARMING, SAVE_ACKNOWLEDGING, SAVE_WRITING };

/* Commits that had effects, and when the first of them can have happened. */
struct arrivals {
    uint64_t count;
    int64_t first_ms;
};

/* progress.c */
struct progress {
    struct position applied; /* the caches have acknowledged the first passes up to here */
    struct position applying;
    uint64_t applying_ticket; /* 0 while `applying` is not in use */
    bool applying_awaits_queries;
    struct arrivals arrivals, applying_arrivals;

    struct position saved, saving;
    enum save_stage stage;
    uint64_t sequence, ticket; /* that the stage waits for */
    bool is_enabled;
    bool is_requested, is_forced; /* core_save_now() has yet to begin; or is what is being written */
    bool is_outdated;         /* the text that is waiting for acknowledgements lacks something that is now pending */
    bool is_last, is_drained; /* the last checkpoint is one that was begun while draining, at the very end */
    int64_t next_ms, log_ms;
    struct buf text;
    uint64_t text_ticket, tried_ticket; /* when the text was made; the same for the last that was written, or failed */
    struct error problem;

    struct position late;      /* the caches have acknowledged the late passes up to here */
    struct position late_sent; /* those up to here have been sent, and the next regular save waits for them */
    struct late_mark {
        struct position position;
        uint64_t ticket;
        bool is_logged; /* every key of the commits up to the position is in a log, with a ticket up to this one */
        int64_t made_ms;
    } * late_marks;
    size_t late_mark_count;
    bool is_recovering;

    /* After a crash, the last checkpoint's `furthest`, until the stream is past all that the last run can have read. */
    struct position crashed_at;
};

enum { AUDIT_RECENT_ROUNDS = 30 };

/* audit.c */
struct audit {
    struct audit_count {
        uint64_t checked, consistent;
    } recent[AUDIT_RECENT_ROUNDS];
    size_t rounds, next_route;
    struct task *task;
    int64_t next_ms, log_ms;
    int64_t began_ms;
    char *finding;               /* the latest, in words; or NULL */
    struct key_memory *memories; /* causes.c; NULL until one is made */
    struct task *census;         /* census.c */
    size_t census_turn;
    int64_t census_began_ms;
};

/* restored.c: how far the commits from before the start have got. */
struct restored {
    bool has_hidden;
    enum { RESTORE_STREAMING, RESTORE_QUERYING, RESTORE_WRITING, RESTORE_SWEEPING } stage;
    uint64_t ticket; /* that the stage waits for */
};

struct core {
    const struct config *config;
    struct core_actions actions;
    uint64_t seed;
    int64_t now_ms, unix_ms, ticked_ms;
    enum source_state source;
    int64_t attached_ms; /* when the source was last detached */
    uint64_t last_ticket, ticked_ticket;
    bool has_work; /* the last tick left some that is due */

    struct target *targets;
    struct route **routes;
    struct rule_state *rules;
    size_t target_count, route_count, rule_count;
    size_t live_route_count; /* that have a rule */
    struct route_names to_hold;
    uint64_t epoch;

    struct timeline timeline;
    struct ledger ledger;
    uint64_t last_xa_commit; /* see core_note_xa_commit() */
    uint64_t released;       /* the ledger has sent the second passes of this transaction, and of all before it */
    struct ledger_use {
        uint64_t sequence; /* of the latest transaction that had an effect */
        size_t bytes;      /* of its effects */
        bool is_bypassed;  /* for the rest of a transaction or a backlog that has used up its share */
    } ledger_use;
    struct spill_store spills;
    struct ticket_table logged[LOG_KINDS], recovered; /* pass_logs.c: each key's latest change */
    struct ticket_table cold;                         /* warmup.c: the keys that are in a cold queue */
    struct key_queue answers;                         /* answers.c */
    size_t vouched_bytes;                             /* vouched.c: of all routes */
    struct expansion_times *expansion_times;          /* expansions.c; NULL until a rule has free fields */
    int64_t spill_failed_ms;
    bool needs_replay;
    uint64_t version; /* the last that a bump rule was given */

    struct task *tasks;
    size_t task_counts[READ_AUDIT + 1];
    struct task *prefill;
    size_t query_turn, warmup_turn, prefill_turn; /* rules and routes take turns, so that none starves */
    int64_t sweeps_from_ms, prefill_log_ms;

    struct progress progress;
    struct audit audit;
    struct restored restored;
    struct core_totals totals;
    int64_t worst_latency_us;
};

static inline uint64_t core_next_ticket(struct core *core)
{
    return ++core->last_ticket;
}

/* The `since_ms` of the transaction that is being handed over, or else of something that has just come to light. */
static inline int64_t core_since_ms(const struct core *core)
{
    return core->timeline.caught_up_ms ? core->timeline.caught_up_ms : core->now_ms;
}

static inline bool route_only_deletes(const struct route *route)
{
    return route->evidence != NULL;
}

/* For a ticket table. */
static inline uint64_t route_hash_key(const struct core *core, const struct route *route, struct slice key)
{
    return XXH3_64bits_withSeed(key.data, key.size, core->seed + route->id.index);
}

/* A ticket table may take this much of `ledger_memory`. */
static inline size_t core_table_limit(const struct core *core)
{
    return (size_t)core->config->ledger_memory / 5;
}

/* Like log_due(), by the core's clock. */
static inline bool core_log_due(const struct core *core, int64_t *next_ms)
{
    if (core->now_ms < *next_ms)
        return false;
    *next_ms = core->now_ms + 10000;
    return true;
}

static inline bool cache_is_alive(const struct cache *cache)
{
    return cache->up || cache->partly_up;
}

/* Whether reads may start that the stream's changes call for, and whether any others may. */
static inline bool core_may_read_keys(const struct core *core)
{
    return core->source != SOURCE_DETACHED;
}

static inline bool core_may_scan(const struct core *core)
{
    return core->source == SOURCE_STREAMING;
}

/* For a loop over every route, or over those of one rule. Neither may add a route. */
// NOLINTBEGIN(bugprone-macro-parentheses): `each` is a name that the macro declares
#define FOR_ROUTES(each, core, first, end)                                                                             \
    for (struct route *const *each##_at = (core)->routes ? (core)->routes + (first) : NULL, *each;                     \
         each##_at && each##_at < (core)->routes + (end) && ((each) = *each##_at); each##_at++)
// NOLINTEND(bugprone-macro-parentheses)
#define FOR_EACH_ROUTE(each, core) FOR_ROUTES (each, core, 0, (core)->route_count)
#define FOR_ROUTES_OF(each, core, rule_state)                                                                          \
    FOR_ROUTES (each, core, (rule_state)->first_route, (rule_state)->end_route)
