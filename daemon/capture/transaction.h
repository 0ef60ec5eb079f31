/* What the open transaction will do if it commits, and what prepared XA transactions will. */
#pragma once

#include "base/spool.h"
#include "model/effect.h"

struct transaction {
    struct spool effects; /* rules append to `effects.memory`; then call transaction_spill() */
    struct buf doubts;    /* an EFFECT_RESYNC for each rule whose keys are uncertain. No rollback undoes these. */

    uint8_t *flags; /* for each rule */
    size_t rule_count;
    bool flagged, overflowed, disk_failed;
    size_t most_unspilled; /* bytes of effects */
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

/* If the disk fails, the effects stay in memory; past `most_unspilled`, every rule is in doubt instead. */
void transaction_spill(struct transaction *transaction);

/* The first cause for a rule is kept. */
void transaction_doubt(struct transaction *transaction, uint32_t rule, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void transaction_doubt_all(struct transaction *transaction, const char *cause);

/* The rule's table is one that a rollback leaves as it is, so a rollback puts the rule in doubt. */
void transaction_note_irreversible(struct transaction *transaction, uint32_t rule);

void transaction_savepoint(struct transaction *transaction, struct slice name);
void transaction_rollback_to(struct transaction *transaction, struct slice name);
void transaction_rollback(struct transaction *transaction);

/* Sets the open transaction aside under its XID, if there is room, and leaves it empty. */
void transaction_prepare(struct transaction *transaction, struct slice xid);
/* On a commit, makes it the open transaction again. If it was not held, every rule is in doubt. */
void transaction_conclude(struct transaction *transaction, struct slice xid, bool commits);
/* After a change of a table. One with outbox entries is kept, and puts every rule in doubt at its commit. */
void transaction_distrust_prepared(struct transaction *transaction);
void transaction_forget_prepared(struct transaction *transaction);
