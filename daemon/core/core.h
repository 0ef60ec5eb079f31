/*
 * The consistency logic, as a state machine with no I/O, clock or thread of its own. Its owner tells it what happens,
 * and carries out what it asks for. The daemon's owner is engine/; the simulator in tests/sim/ is another.
 *
 *   transactions ──> passes.c ──> writes.c ──> a queue for each route ──> cache drivers
 *                     │   ^          ^
 *   fence samples ──> timeline.c     └── queries.c, warmup.c, sweeps.c, prefills.c <──> read tasks
 *                     │
 *                     └─> progress.c ──> the checkpoint
 *
 * Every function is for one thread, and none waits. No action may call back into the core.
 */
#pragma once

#include "cache/cache.h"
#include "core/checkpoint.h"
#include "core/read_task.h"
#include "core/route_names.h"
#include "model/fence_sample.h"
#include "model/resync.h"
#include "rules/rules.h"

struct core;

enum { SPILL_BLOCK_SIZE = 16 << 10 };

/* What the core asks of its owner. Each gets `context`. */
struct core_actions {
    void *context;
    /* Results go to core_read_results() and core_read_ended(). */
    void (*start_read)(void *context, struct read_task *task);
    /* When this returns, nothing may use the task, and none of its results may still be delivered. */
    void (*cancel_read)(void *context, struct read_task *task);
    /* Adds the server and the tables as of `checkpoint->position`. Their text is borrowed until the core returns. */
    void (*describe_source)(void *context, struct checkpoint *checkpoint);
    /* Replaces the checkpoint file with a copy of `text`, and then calls core_saved(). One save runs at a time. */
    void (*save)(void *context, struct slice text);
    /* Scratch storage in blocks of SPILL_BLOCK_SIZE, which need not outlive the core. */
    bool (*write_block)(void *context, uint32_t number, const char *bytes, struct error *error);
    bool (*read_block)(void *context, uint32_t number, char *bytes, struct error *error);
    /* No block from this number on is in use. */
    void (*truncate_blocks)(void *context, uint32_t count);
    /* With `standby`, whether this daemon still has the lock; NULL without. Once it has not, no value is sent. */
    bool (*holds_lock)(void *context);
};

/* One cache server. The owner opens and closes it; the core sends to it, flushes it and reads its replies. */
struct core_target {
    struct cache_server server;
    struct cache *cache;
};

/* The servers of a cache are given together, in order. `seed` keys the hash tables. Set the clock next. */
struct core *core_new(const struct config *config, const struct core_target *targets, size_t target_count,
                      struct core_actions actions, uint64_t seed);
/* Cancels the reads. It does not touch the caches, which may be closed already. */
void core_free(struct core *core);

/* The time of the events that follow: a monotonic clock above 0, and the Unix time, both in milliseconds. */
void core_set_clock(struct core *core, int64_t now_ms, int64_t unix_ms);
/*
 * Does what is due: reads the caches' replies, sends passes, starts reads and saves. `oldest_read_ms` is the earliest
 * `began_ms` among the batches that are being read or have yet to be delivered; INT64_MAX if there is none. Returns the
 * time at which to call it again. Call it sooner after a cache's wakeup, a read's end or a save.
 */
int64_t core_tick(struct core *core, int64_t oldest_read_ms);
/*
 * Writes out what the drivers hold. Call it before sleeping. Returns the time of the next tick, which may be earlier
 * than core_tick() said.
 */
int64_t core_flush(struct core *core);
/* Reads the caches' replies and refills them from the queues: the cheap part of a tick, for when a socket is ready. */
void core_serve_caches(struct core *core);
/* Whether writes are waiting for room, so that the caches' sockets are worth waking up for. */
bool core_awaits_caches(const struct core *core);

/* Rules */

/* Takes in the first rules, with what the checkpoint has for them. A route that it lacks is resynced for `reason`. */
void core_restore(struct core *core, const struct rules *rules, const struct checkpoint *saved,
                  enum resync_reason reason);
/*
 * Takes in the rules that have been added since, which are resynced, and retires those that are marked so. The core
 * keeps pointers to the rules but not to their list, and reads `retired` only here.
 */
void core_update_rules(struct core *core, const struct rules *rules);
/* Holds new routes, even ones yet to be added, until their keys prove to be stoker's. Empties `names`. */
void core_hold_routes(struct core *core, struct route_names *names);
/*
 * Gives each rule its plan, or NULL; the core retains them. If a rule's keys have changed their shape, those of the old
 * shape are swept once the stream is at `proven_from`.
 */
void core_bind_rules(struct core *core, struct plan *const *plans, struct binlog_offset proven_from);
/* One of the rule's own tables or views has changed: values that are being read are void, and a prefill starts over. */
void core_note_redefinition(struct core *core, struct rule_id rule);

/* Resyncs */

/* For a cause in the latest transaction, or none. No resync can help the outbox, which logs that instead. */
void core_resync(struct core *core, const struct resync_request *request);
/* The same, but the cause counts only once the stream is at `until`. */
void core_resync_from(struct core *core, const struct resync_request *request, struct binlog_offset until);
/* Makes the resyncs that are pending already wait until the stream is at `until`. */
void core_postpone_resyncs(struct core *core, struct binlog_offset until);
/* Outbox entries are lost, or commits and any entries that they had. */
void core_note_outbox_gap(struct core *core, const char *cause);
/* This daemon has taken the lock from another, which may go on writing for `lease_ms`. Call it after core_restore(). */
void core_take_over(struct core *core, int64_t lease_ms);

enum core_command { COMMAND_RESYNC, COMMAND_PREFILL, COMMAND_FLUSHED };
/* An operator's command, for the rule and cache of these names; NULL stands for all. Returns false if none matches. */
bool core_command(struct core *core, enum core_command command, const char *rule, const char *cache);

/* The source */

enum source_state {
    SOURCE_DETACHED,       /* no read starts */
    SOURCE_READING_SCHEMA, /* only those that the stream's changes call for do */
    SOURCE_STREAMING,
    SOURCE_DRAINING, /* for a stop: as while reading the schema, but with no pauses between queries or saves */
};
void core_set_source_state(struct core *core, enum source_state state);
/* The reads start again later. For a change of server or of rules. */
void core_cancel_reads(struct core *core);

/* There are this many new fences, the source's first. Nothing settles until they have shown it for a whole window. */
void core_reset_fences(struct core *core, size_t count);
/* Takes over the sample's position. */
void core_fence_sample(struct core *core, size_t fence, struct fence_sample *sample);
/*
 * A stream is about to start at `from`, and the binlog ends at `end`. With `jumps`, `from` is not where the last stream
 * or the checkpoint left off, and becomes the position to save: request the resyncs that make up for that first.
 */
void core_attach(struct core *core, const struct position *from, struct binlog_offset end, bool jumps);
/* Up to where changes have been sent to the caches: the stream's position, or in a replay that of an earlier run. */
const struct position *core_furthest_position(const struct core *core);
/* Whether the positions from which passes are still to come have GTIDs, as core_change_server() needs. */
bool core_can_change_server(const struct core *core);
/*
 * The stream is about to go on by GTID on another server, which has every commit of the last. The passes that are to
 * come stay as they are. Suspend saves first; then reset the fences, attach without a jump, and postpone the resyncs.
 */
void core_change_server(struct core *core);

/* Whether a cache has missed outbox entries. Only the binlog after the checkpoint can give them again. */
bool core_needs_replay(const struct core *core);
/*
 * Whether a replay is needed, and whatever dropped the entries is over. The owner then ends the stream between
 * transactions, and calls core_rewind().
 */
bool core_can_replay(const struct core *core);
/* Goes back to the checkpoint, and returns its position, from which the next stream must start. */
const struct position *core_rewind(struct core *core);

/* The furthest that the binlog is known to reach. */
struct binlog_offset core_binlog_end(const struct core *core);
/* Whether an earlier run had sent the first passes of the next transaction. */
bool core_is_replaying(const struct core *core);

/* Transactions. Every group of events is in one, even if it has no effects. */

/* What the core takes as one transaction: any number of consecutive groups. */
struct commits {
    struct position end;
    bool bars_checkpoint;     /* a start from `end` would miss a prepared transaction */
    uint64_t count;           /* of the groups that had effects */
    int64_t waited_ms;        /* since the first group arrived */
    uint32_t first_timestamp; /* of the first of those, or else of the last group */
    int64_t age_ms;           /* the last group has been in the binlog for at least this long; 0 if that is not known */
};

void core_begin_transaction(struct core *core, const struct commits *commits);
/* Takes effects off the front, and returns those that it has no room for. Offer them again after a wakeup. */
struct slice core_submit(struct core *core, struct slice effects);
/* After its resync requests, and any definitions that it calls for. No checkpoint passes a transaction before this. */
void core_end_transaction(struct core *core);

/* A ticket stands for all that has been submitted so far. */
uint64_t core_ticket(struct core *core);
/* Whether every cache is up, and has acknowledged the writes that the ticket's first passes made. */
bool core_is_acknowledged(const struct core *core, uint64_t ticket);

/*
 * The checkpoint may say that late passes were still to come for the commits from `late` to `position`. The owner reads
 * that stretch of the binlog again, on the side, passes its effects here, and calls core_end_recovery(). If it could
 * not read all of it, every rule is resynced when those passes would have been due. core_is_recovering() turns false by
 * itself if the stream jumps, after which the stretch means nothing.
 */
bool core_is_recovering(const struct core *core);
void core_recover(struct core *core, struct slice effects);
/* For a change in that stretch whose keys can no longer be found: the resync stands in for its late pass. */
void core_recover_resync(struct core *core, struct rule_id rule);
void core_end_recovery(struct core *core, bool is_complete);

/* Reads */

/* Whether the task's routes have room for another batch. */
bool core_has_room_for(const struct core *core, const struct read_task *task);
/* The caller frees the batch. This may cancel the task, or any other. */
void core_read_results(struct core *core, struct read_task *task, const struct read_batch *batch);
/* After the task's last batch. Frees the task. */
void core_read_ended(struct core *core, struct read_task *task);

/* The checkpoint. Saves start out suspended. */

/* For while the file on disk is about another server or other rules than the core is. */
void core_suspend_saves(struct core *core);
void core_resume_saves(struct core *core);
/* Saves what is pending, at the position that was last saved, even while saves are suspended. */
void core_save_now(struct core *core);
/* Whether that save has yet to end. Then core_status() has its `save_problem`. */
bool core_is_saving_now(const struct core *core);
/* `failure` is NULL if the file was replaced. */
void core_saved(struct core *core, const struct error *failure);
/* While draining: whether the stream's position and all that is pending are on disk. */
bool core_is_drained(const struct core *core);

/* With `standby`: effects with the keys whose values the target did not acknowledge while this daemon had the lock. */
struct slice core_keys_in_flight(const struct core *core, size_t target);
