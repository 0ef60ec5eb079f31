/* Gathers each transaction's effects and doubts from the decoder's items. It needs no engine, so `tail` shares it. */
#pragma once

#include "binlog/decoder.h"
#include "capture/changes.h"

struct follower_hooks {
    /* A table has added rules to a family. The catalog and the transaction must take them in. */
    void (*adopt_rules)(void *context);
    /* Outbox entries have been missed. */
    void (*outbox_gap)(void *context, const char *cause);
    void *context;
};

struct follower {
    const struct source_config *source;
    const struct server *server; /* of the stream */
    struct catalog *catalog;
    struct follower_hooks hooks;

    struct decoder decoder;
    struct transaction transaction;
    struct changes changes;
    bool has_definitions, tables_stale;
    uint64_t advances; /* how often the position has moved */
    /* Events stamped before `skip_before` are passed over, while the position is before `skip_until`. */
    uint32_t skip_before;
    struct coordinate skip_until;

    struct mapped_table *maps; /* of the current statement */
    size_t map_count, map_capacity;
    struct written_table *written; /* the kinds of the tables that statements have written since the last DDL */
    size_t written_count;
    struct coordinate last_at;
    int64_t retry_ms;
    int64_t yield_ms;
};

/* The follower is zeroed, and must not move. The caller goes on to call transaction_init(). */
void follower_open(struct follower *follower, const struct source_config *source, struct catalog *catalog,
                   struct follower_hooks hooks);
void follower_free(struct follower *follower);
/* For a new stream from `server`, which must outlive it. Forgets a half-read transaction, which will come again. */
void follower_restart(struct follower *follower, const struct server *server);

/*
 * If the item ends a group, the caller then takes the transaction's effects and doubts, clears it, zeroes `map_count`,
 * and refreshes the catalog if `tables_stale`. Fails if the server had to be asked about a statement, and could not be.
 */
bool follower_gather(struct follower *follower, struct item *item, struct error *error);
/*
 * Call between groups. A GRANT or a repair need not be in the binlog, so now and then this sets `tables_stale`, if the
 * server has refused to show a table.
 */
void follower_retry(struct follower *follower);
/* For rows that have yet to be gathered; NULL if nothing needs them. */
const struct watched *follower_table_of(const struct follower *follower, const struct rows *rows);
/* The table's new definition holds from `end` on. Rows before that, prepared ones too, may have had another. */
void follower_prove_from(struct follower *follower, struct watched *watched, struct coordinate end);
