/*
 * Turns a stream's events into committed transactions, for the daemon, `tail` and a replay alike. The owner runs:
 *
 *   capture_seek(), capture_restart(), capture_ask(), capture_take_definitions()        for each new stream
 *   capture_feed(), then capture_step() until it returns CAPTURE_EVENT_DONE             for each event
 *
 * Only capture_ask() and capture_follow_cascades() wait for the server. They may run on another thread, if the owner
 * meanwhile leaves the capture, the list of rules and the event's bytes alone. The functions under "Status" are the
 * exception.
 */
#pragma once

#include "catalog/bindings.h"
#include "core/checkpoint.h"
#include "model/effect.h"
#include "model/resync.h"

struct capture;

struct capture_options {
    const struct source_config *source;
    const char *spool_directory; /* for large transactions; NULL keeps them in memory */
    off_t max_spooled;           /* a transaction with more bytes of effects is `too_large`; 0 for no limit */
    bool logs_problems;          /* of rules that do not fit their tables, and of the server's filters */
    bool marks_rows;             /* puts a ROWS_MARK before the effects of each rows event */
    bool keeps_snapshots;        /* in which to find a cascade's children; without them, a cascade may cost a resync */
    bool trusts_definitions;     /* takes today's definitions to hold for older rows too */
    const char *cascade_directory;      /* where the children of cascades are logged for the next start; or NULL */
    const struct position *read_before; /* an earlier run is known to have read up to here; or NULL */
    int64_t late_pass_delay_ms;         /* tells how long the logged children are needed */
};

/* The rule of an effect that is only a mark: `key` is the database, `value` the table, and `ttl` an enum rows_kind. */
#define ROWS_MARK ((struct rule_id){UINT32_MAX})

/* Borrows the rules, and adds one whenever a table turns out to match a pattern. */
struct capture *capture_new(struct rules *rules, struct capture_options options);
void capture_free(struct capture *capture);

/* Streams */

/* Where a stream can resume: after the last transaction. The address stays the same. */
const struct position *capture_position(const struct capture *capture);
void capture_seek(struct capture *capture, const struct position *position);
/* Counts GTIDs that were never in the binlog as part of the position. */
void capture_add_gtids(struct capture *capture, const struct gtid_set *gtids);
/*
 * Prepares for a new stream from the position, and makes a refresh due. Copies `server`, and forgets a half-read
 * transaction, which will come again. Until the first call there are no tables, so call it before those under "Outside
 * events".
 */
void capture_restart(struct capture *capture, const struct server *server);
/* Passes over events stamped before `timestamp`, while the position is before `until`. 0 turns that off. */
void capture_skip(struct capture *capture, uint32_t timestamp, struct binlog_offset until);
/* Forgets prepared XA transactions, for a stream that skips commits or goes back to before them. */
void capture_forget_prepared(struct capture *capture);
/* Whether some of a transaction's events have been fed, but not its last. */
bool capture_in_transaction(const struct capture *capture);

/* Events */

/* The bytes must stay valid until a step returns CAPTURE_EVENT_DONE, or until a restart. */
void capture_feed(struct capture *capture, struct slice event);

enum capture_step {
    CAPTURE_EVENT_DONE,  /* feed the next */
    CAPTURE_MORE,        /* the event is a long compressed one: step again, after any other work that is due */
    CAPTURE_TRANSACTION, /* one has ended: see capture_transaction() */
    CAPTURE_ASK,         /* call capture_ask() and capture_take_definitions(), and step again */
    CAPTURE_CASCADE,     /* call capture_follow_cascades(), and step again */
    CAPTURE_UNREADABLE,  /* sets the error; only a restart can follow */
};

/* It may also be called with no event, as after one of the calls under "Outside events". */
enum capture_step capture_step(struct capture *capture, struct error *error);

/* Every group of events is a transaction, even one with no effects. */
struct captured {
    const struct position *end;
    int64_t logged_ms;    /* see struct decoder */
    bool bars_checkpoint; /* a start from `end` would miss a prepared transaction's outbox entries, or rekeys */
    bool added_rules;     /* for a pattern; the requests may name them */
    bool commits_xa;
    bool needs_refresh; /* the next step is CAPTURE_ASK, whose resyncs belong to this transaction */
    bool too_large;     /* for `max_spooled`, so it has no effects */

    /* These can grow for as long as capture_has_effects(). */
    const struct resync_request *requests;
    size_t request_count;
    const char *outbox_gap; /* why outbox entries were missed, or NULL */
};

/* After CAPTURE_TRANSACTION, and valid until the next step or restart. */
const struct captured *capture_transaction(const struct capture *capture);
/*
 * Gives the transaction's next chunk of effects, or returns false after the last. The chunk is valid until the next
 * call, step or restart. If the disk fails to give one back, resyncs are requested instead.
 */
bool capture_next_effects(struct capture *capture, struct slice *effects);
/* Whether the transaction has a chunk that has not been given. */
bool capture_has_effects(const struct capture *capture);

/* Asking the server */

/*
 * Asks what a statement needs (its character set, or the kind of the table that it writes), or else reads the stale
 * definitions. With a NULL `sql` it makes a connection of its own. After a failure, call it again or restart: nothing
 * is lost. Once there are definitions, it waits only briefly for a locked table, which a later step asks about again.
 */
bool capture_ask(struct capture *capture, struct sql *sql, struct error *error);
/* Finds the rows that the transaction's foreign keys have changed. If it cannot, the transaction gets resyncs. */
void capture_follow_cascades(struct capture *capture);
/* Complete after capture_ask(), so the checks of a start can run on it before the definitions are taken. */
struct catalog *capture_catalog(struct capture *capture);

struct definition_resync {
    /* One with RESYNC_DEFINITION is needless if the rule has a resync pending, which need only wait for `from`. */
    struct resync_request request;
    const char *database, *table; /* whose change calls for it */
};

/* What a refresh has found. It may also have added rules. */
struct definitions {
    struct plan **plans; /* for each rule; NULL if it has none */
    bool *redefined;     /* for each rule: one of its own tables or views has changed */
    size_t rule_count;
    struct definition_resync *resyncs;
    size_t resync_count;
    struct binlog_offset from; /* the binlog's end after the read: the definitions hold, and resyncs count, from here */
};

/*
 * After capture_ask() has succeeded; NULL if that was about a statement. The result is valid until the next
 * capture_ask(). `saved` may be NULL, and counts only the first time: a table that it has unchanged needs no resync.
 */
const struct definitions *capture_take_definitions(struct capture *capture, const struct checkpoint *saved);

/* Outside events. Each makes a refresh due, which yields the resyncs. Call them between transactions. */

/* Any table may have changed in any way, or be new. */
void capture_invalidate_all(struct capture *capture, const struct resync_cause *cause);
/* Returns whether the table concerns a rule; if not, no refresh is due. */
bool capture_invalidate_table(struct capture *capture, struct slice database, struct slice name,
                              const struct resync_cause *cause);
/* The latest DDL on a watched table that this run has seen in the stream. */
struct streamed_ddl capture_last_ddl(const struct capture *capture, struct slice database, struct slice name);
/* The server has restarted, which empties a MEMORY table, and unless it `is_clean` can damage a MyISAM one. */
void capture_note_server_restart(struct capture *capture, bool is_clean);
/*
 * After capture_restart() with another server, whose binlog ends at `end`. Every definition is compared with that
 * server's. What held from `saved` on, the checkpoint's offset on the former server, still holds; the rest holds from
 * `end` on.
 */
void capture_change_server(struct capture *capture, struct binlog_offset saved, struct binlog_offset end);
/* After rules_renew(), with whether it added any. This one may also come before the first restart. */
void capture_update_rules(struct capture *capture, bool added);

/* Status. The owner's thread may call these at any time, even while another is in capture_ask(). */

uint64_t capture_row_count(const struct capture *capture);
/* Whether definitions have ever been taken. */
bool capture_has_definitions(const struct capture *capture);
/* Why the rule's keys could go stale as of the last definitions, or NULL. */
const char *capture_rule_problem(const struct capture *capture, struct rule_id rule);
/*
 * Adds the tables as of `checkpoint->position`; their names last as long as the capture. A dropped table of a pattern
 * is left out once `has_resync` is false for its rules, as a start gives a pattern a rule for each saved table.
 */
void capture_describe_tables(const struct capture *capture, struct checkpoint *checkpoint,
                             bool (*has_resync)(void *context, struct rule_id rule), void *context);
