/* Turns a rows event of a watched table into the effects and resync requests of the open transaction. */
#pragma once

#include "binlog/rows.h"
#include "capture/cascades.h"
#include "catalog/bindings.h"
#include "rules/effects.h"

/* Working memory, reused from event to event. Set the first four members, and zero the rest. */
struct changes {
    const struct catalog *catalog;
    struct transaction *transaction;
    struct cascades *cascades;
    struct libdeflate_decompressor *inflater;

    bool rows_are_hints; /* the next rows give keys to read again, but no values; that needs no resync */
    uint64_t row_count;  /* ever seen */
    struct cell *cells;
    size_t cell_capacity;
    struct row before, after, child;
    struct renderer renderer;
    struct buf inflated;
};

void changes_free(struct changes *changes);

/*
 * Unless the table's definition is `proven`, the rows only hint at keys to delete and read again, and its rules are
 * resynced if the keys are uncertain too (alteration.h). The rows of a `locked` table are hints that need no resync.
 * Returns false if the rows do not fit the table's layout.
 */
bool changes_apply(struct changes *changes, const struct watched *watched, struct rows *rows, bool proven);

/* For rows that cannot be read: resyncs the table's rules, and every rule that it can cascade to. */
void changes_resync(struct changes *changes, const struct watched *watched, enum resync_reason reason,
                    const char *detail);
