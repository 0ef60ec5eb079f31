/*
 * Follows the foreign-key cascades that the binlog leaves out. It collects the parents that a transaction deletes or
 * re-keys. At the commit it finds their children, level by level, in a snapshot from before the transaction and among
 * the recent rows. A child's value is uncertain, so its keys are deleted, and read again if the rule stores. Where that
 * cannot be done, the rules that the cascade can reach are resynced.
 */
#pragma once

#include "capture/recent_rows.h"
#include "capture/transaction.h"

/* Set the first three members, and zero the rest. */
struct cascades {
    const struct catalog *catalog;
    struct transaction *transaction;
    bool marks_rows; /* see struct capture_options */

    struct snapshots *snapshots; /* NULL while no table is tracked */
    struct recent_rows recent;
    uint64_t tracking; /* the catalog's, for which the recent rows are packed */

    bool has_prepared_rows; /* a prepared XA transaction may have added some */

    /* The open transaction */
    struct buf parents; /* the changes that set off a cascade, in order */
    struct cascade_trigger {
        const struct watched *parent;
        int column; /* as in struct cascade_path */
    } * triggers;
    size_t trigger_count;
    const char *obstacle;      /* why its cascades cannot be followed, or NULL */
    struct snapshot *borrowed; /* from cascades_prepare() until cascades_follow() */
    struct buf before, after;
};

/* Ends the snapshots and forgets all rows, as for a new stream. */
void cascades_stop(struct cascades *cascades);
/*
 * After a refresh of the catalog, between transactions: starts or stops the snapshots as the tracked tables call for.
 * It may wait a moment for a snapshot that shows `position`.
 */
void cascades_update(struct cascades *cascades, const struct server *server, const struct position *position);

/* The rows that these two take need the values of their table's `cascade_columns`. */

/* A row of a tracked table has been inserted, or one of those columns has changed. */
void cascades_note_row(struct cascades *cascades, const struct watched *watched, const struct value *row);
/* A parent has been deleted, and `after` is NULL; or a column that children refer to may have changed. */
void cascades_note_parent(struct cascades *cascades, const struct watched *parent, const struct value *before,
                          const struct value *after);
/* Call it too, for each such column or with CASCADE_ON_DELETE. It says which rules to resync if need be. */
void cascades_note_trigger(struct cascades *cascades, const struct watched *parent, int column);
/* After the transaction has been set aside at XA PREPARE; or concluded, with whether it was among the prepared ones. */
void cascades_note_prepare(struct cascades *cascades);
void cascades_note_conclusion(struct cascades *cascades, bool commits, bool was_held);
/* Rows of a tracked table may have changed unseen. */
void cascades_note_gap(struct cascades *cascades);

/*
 * Before a transaction ends at `commit`, or is prepared there. Returns whether cascades_follow() has to be called. If
 * it cannot be, this requests the resyncs instead.
 */
bool cascades_prepare(struct cascades *cascades, struct binlog_offset commit);
/* Waits for the server, and adds the children's effects, or else the resyncs, to the transaction. */
void cascades_follow(struct cascades *cascades);
/* After a transaction has ended at `position`. */
void cascades_advance(struct cascades *cascades, const struct position *position);
