/*
 * A resync repairs all of a rule's keys, for when stoker cannot know which of them a change concerns. Whatever depends
 * on why it was needed is read from the table in resync.c. No code looks at a request's text.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/ids.h"

enum resync_reason {
    RESYNC_FIRST_START,
    RESYNC_STILL_PENDING,
    RESYNC_CHECKPOINT_DAMAGED,
    RESYNC_NEW_RULE,
    RESYNC_RULE_REMOVED,
    RESYNC_OPERATOR,
    RESYNC_TAKEOVER,
    RESYNC_TRUNCATE,
    RESYNC_DROP,
    RESYNC_NEW_COLUMN, /* an ALTER that adds a column, and changes no value of the others */
    RESYNC_ALTER,      /* an ALTER that keeps every row, and every row's key */
    RESYNC_DDL,        /* any other DDL, or rows that do not fit their table's definition */
    RESYNC_DEFINITION, /* a definition differs from the last one read, and no statement has said why */
    RESYNC_UNPROVEN_ROWS,
    RESYNC_KEY_TYPE,
    RESYNC_STATEMENT,
    RESYNC_CASCADE,
    RESYNC_CASCADED_DELETE, /* after which a key has either all of its rows or none */
    RESYNC_ROW_IMAGE,
    RESYNC_TRANSACTION,
    RESYNC_LOOKUP,
    RESYNC_DISK_FULL,
    RESYNC_CACHE_REPLACED,
    RESYNC_CACHE_MISSED,
    RESYNC_BINLOG,
    RESYNC_SOURCE_SWITCHED,  /* the new source could lack commits, though none is known to be lost */
    RESYNC_SOURCE_RESTARTED, /* likewise, after a restart of the source */
    RESYNC_SOURCE,
    RESYNC_OTHER,
    RESYNC_LATE_PASS,
    RESYNC_REASON_COUNT
};

struct resync_reason_info {
    const char *label; /* in stoker_resyncs_total; several reasons may share one */
    const char *text;  /* for the log, if the request has no detail */
    /* Rows may be gone. Only a listing finds their keys, so a cache that cannot be listed needs a flush. */
    bool loses_rows;
    /* Keys may hold old values until the resync is over, so the wait for it counts as lag. */
    bool is_lag;
    /* Rows changed while stoker was following, so the late pass repeats the resync. */
    bool repeats;
    /* The rows that are left have not changed, so only the keys that have no row need deleting. */
    bool keeps_values;
    /* Every row is gone. Such deletes send no reader to a row, so they are paced only if `sweep_rate` is set. */
    bool empties;
};

extern const struct resync_reason_info RESYNC_REASONS[RESYNC_REASON_COUNT];

enum { RESYNC_DETAIL_SIZE = 320 };

/* A reason, with the particulars for a person to read. */
struct resync_cause {
    enum resync_reason reason;
    char detail[RESYNC_DETAIL_SIZE]; /* logged in place of the reason's text, unless it is empty */
};

#define EVERY_RULE ((struct rule_id){UINT32_MAX})

struct resync_request {
    struct rule_id rule; /* or EVERY_RULE */
    struct resync_cause cause;
};

/* With the reason's own text. */
struct resync_cause resync_cause(enum resync_reason reason);
struct resync_cause resync_cause_printf(enum resync_reason reason, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
const char *resync_cause_text(const struct resync_cause *cause);
