/* What the open transaction will do if it commits, and what prepared XA transactions will. */
#pragma once

#include "base/spool.h"
#include "model/effect.h"
#include "model/resync.h"

struct transaction {
    struct spool effects; /* rules append to `effects.memory`; then call transaction_spill() */
    struct buf requests;  /* an array of resync requests. No rollback undoes these. */

    uint8_t *flags; /* for each rule */
    size_t rule_count;
    bool flagged, overflowed, disk_failed;
    size_t max_unspilled; /* bytes of effects */
    off_t max_spooled;    /* or 0; past it, the transaction is `too_large`, and drops its effects with no resync */
    bool too_large;
    int64_t next_warning_ms;
    bool has_outbox;  /* entries, which no resync can make up for; set it with them */
    bool lost_outbox; /* some were dropped; clear it once that is reported */
    size_t prepared_outboxes;
    struct named *savepoints, *prepared;
    size_t savepoint_count, prepared_count, prepared_bytes;
};

void transaction_init(struct transaction *transaction, const char *spool_directory, size_t rule_count);
/* There are now this many. */
void transaction_add_rules(struct transaction *transaction, size_t rule_count);
void transaction_free(struct transaction *transaction);

/* Forgets the open transaction. */
void transaction_clear(struct transaction *transaction);

/* If the disk fails, the effects stay in memory; past `max_unspilled`, every rule is resynced instead. */
void transaction_spill(struct transaction *transaction);

/* A rule gets one request. Its first cause is kept, unless a later one calls for more. */
void transaction_resync(struct transaction *transaction, uint32_t rule, enum resync_reason reason, const char *format,
                        ...) __attribute__((format(printf, 4, 5)));
void transaction_resync_all(struct transaction *transaction, enum resync_reason reason, const char *detail);
/* Resyncs every rule, and from here on keeps no effect: some might be of rows that it goes on to roll back. */
void transaction_give_up(struct transaction *transaction, const char *detail);

static inline const struct resync_request *transaction_requests(const struct transaction *transaction, size_t *count)
{
    *count = transaction->requests.size / sizeof(struct resync_request);
    return (const void *)transaction->requests.data;
}

/* The rule's table is one that a rollback leaves as it is, so a rollback resyncs the rule. */
void transaction_note_irreversible(struct transaction *transaction, uint32_t rule);

void transaction_savepoint(struct transaction *transaction, struct slice name);
void transaction_rollback_to(struct transaction *transaction, struct slice name);
void transaction_rollback(struct transaction *transaction);

/* Sets the open transaction aside under its XID, if there is room, and leaves it empty. */
void transaction_prepare(struct transaction *transaction, struct slice xid);
/* On a commit, makes it the open transaction again. If it was not held, every rule is resynced. */
void transaction_conclude(struct transaction *transaction, struct slice xid, bool commits);
/* After a change of a table. One with outbox entries is kept, and resyncs every rule at its commit. */
void transaction_invalidate_prepared(struct transaction *transaction);
void transaction_forget_prepared(struct transaction *transaction);
