/* What the core shows of itself. The pointers in these structs last until the core next changes. */
#pragma once

#include "core/core.h"

enum route_state {
    ROUTE_HELD,           /* a new rule's keys may be someone else's, so it is sent nothing */
    ROUTE_LIVE,           /* changes reach it one by one, as they also do in the next two states */
    ROUTE_RESYNC_PENDING, /* the cause has yet to settle, or the sweep to get its turn */
    ROUTE_SWEEPING,
    ROUTE_GONE, /* its rule was removed, and none of its keys is left to sweep */
};

/* What the oldest commit whose keys may hold old values is waiting for. */
enum lag_cause { LAG_NONE, LAG_STREAM, LAG_WRITES, LAG_QUERIES, LAG_LOOKUPS, LAG_RESYNC };

struct lag {
    int64_t ms;
    enum lag_cause cause;
};

/* Commits that the binlog has and the stream has not reached go unnoticed for at most this long. */
enum { LAG_RESOLUTION_MS = 500 };

struct route_status {
    const struct rule *rule; /* NULL if it is retired: it then stands for a former rule's keys */
    size_t target;
    enum route_state state;
    bool has_pattern; /* false until its rule first meets its table; no sweep can run before that */
    /* Keys may be stale until a resync that is pending or running ends. The late pass's repeat of one does not count.
     */
    bool needs_resync;
    bool is_hidden;           /* the keys that a warm restart brought back are not served yet */
    bool needs_flush;         /* keys may be stale that nothing but a flush can reach */
    bool awaits_resync_acks;  /* a sweep or a prefill has ended, but the cache has yet to acknowledge it */
    const char *resync_cause; /* the latest; empty text if there has been none */
    const char *problem;      /* why its sweep or prefill fails, or why it stays held; else empty text */
    struct lag lag;           /* including the stream's */

    uint64_t resyncs;        /* that have ended */
    uint64_t outbox_doubts;  /* how often the outbox may have lost entries */
    uint64_t skipped_keys;   /* that the cache cannot hold */
    uint64_t disowned_keys;  /* outside the rule's `owns` */
    uint64_t unreached_keys; /* that the last sweep left, and that may be the rule's keys with a ':' in a text field */
    uint64_t queued_writes, queued_bytes; /* waiting for room in the cache's driver, in memory and in state_dir */
    uint64_t cold_keys;                   /* deleted, and waiting to be read again */
    bool lacks_keys;                      /* some of those have failed to be read, or have waited for long */
    uint64_t reads, failed_reads;         /* of its rule's query */

    uint64_t changes, writes;
    int64_t idle_ms;     /* since the latest change */
    bool counts_deletes; /* its rule only deletes, and its cache tells whether a delete found a key */
    uint64_t sampled_deletes, found_deletes;
    bool is_unmatched; /* its keys do not seem to be the application's */

    struct prefill_status {
        bool is_pending, has_begun;
        bool is_urgent;                 /* the cache is cold, which it is not for a mere refresh */
        uint64_t rows, rows_per_second; /* of the current run, or else the last */
        uint64_t estimated_rows;        /* in the table, by the server */
        uint64_t seconds_left;
    } prefill;
};

enum { LATENCY_BOUND_COUNT = 14 };
extern const double LATENCY_BOUNDS[LATENCY_BOUND_COUNT]; /* in seconds, rising */

/* Counters since the start. */
struct core_totals {
    uint64_t first_passes, second_passes, late_passes;
    uint64_t late_repairs;                     /* keys that a comparison found to hold something else */
    uint64_t resyncs[RESYNC_REASON_COUNT];     /* how often a route came to need one */
    uint64_t commits[LATENCY_BOUND_COUNT + 1]; /* by the first bound that their time to the caches is within */
    double latency_sum;
    uint64_t audit_checked, audit_consistent;
    uint64_t audit_rowless; /* keys of delete rules that had no row, and were left alone */
};

struct core_status {
    const struct position *applied; /* the caches have acknowledged the first passes up to here */
    const struct position *saved;   /* the checkpoint on disk */
    bool is_catching_up;            /* `applied` is short of where the binlog ended at the attach */
    struct lag lag;                 /* the worst of the routes' */
    int64_t stream_lag_ms;
    /* The fence that has long kept a commit from settling, numbered as for core_reset_fences(); or -1. */
    int stuck_fence;
    const char *save_problem;  /* why the checkpoint cannot be written; else empty text */
    const char *spill_problem; /* why changes were lately dropped for a resync, for want of disk; else empty text */
    size_t route_count, target_count;
    uint64_t ledger_entries, ledger_bytes, spilled_bytes;
    uint64_t late_entries;     /* keys that are waiting for their late pass */
    double audit_ratio;        /* the share of keys found consistent in the recent rounds; 1 while there are none */
    const char *audit_finding; /* the latest wrong keys and their likely cause; else empty text */
    const struct core_totals *totals;
};

/* This visits every route. */
struct core_status core_status(const struct core *core);
struct route_status core_route_status(const struct core *core, struct route_id route);
const struct cache *core_cache(const struct core *core, size_t target);

/* The cheap parts of core_status(), for every wakeup. */
const struct position *core_applied(const struct core *core);
const struct core_totals *core_totals(const struct core *core);
/* Whether any route of the rule has a resync pending or running. An action may call this. */
bool core_rule_needs_resync(const struct core *core, struct rule_id rule);
/* The longest time that a commit has taken to reach the caches since the last call, in microseconds. */
int64_t core_take_worst_latency_us(struct core *core);

/* Appends a line for each embedded store that its prefills do not fit in, and each rule that seems to have no keys. */
void core_add_warnings(const struct core *core, struct buf *lines);

/* For messages: rule "NAME" (KEY) on SERVER. The text lasts as long as the struct. */
struct route_label {
    char text[640];
};
struct route_label core_route_label(const struct core *core, struct route_id route);

/* The fill window, plus the stated lag of readers that cannot be asked. */
int64_t core_window_ms(const struct config *config);
