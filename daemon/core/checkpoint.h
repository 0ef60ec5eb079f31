/*
 * The state file, `state_dir`/checkpoint: lines of percent-encoded words, between a version and a checksum.
 *
 *   stoker-checkpoint 2
 *   server IDENTITY STARTED DURABLE
 *   position FILE OFFSET RESUME_OFFSET FILE_CREATED TIMESTAMP HAS_GTIDS MARIADB GTIDS
 *   applied ...                           the same words, for `applied`; format 1 has no such line
 *   late ...                              and for `late`, if any late pass was still to come
 *   furthest ...                          and for `furthest`, unless stoker had stopped cleanly
 *   definition TEXT                       of the tables up to the next such line; format 1 has none
 *   table DATABASE NAME FINGERPRINT       of the definition at the position, or 0
 *   target ID DIGEST                      a cache server; see cache/identity.h
 *   signs SIGN...                         of the target before it; format 1 has no such line
 *   sample COMMANDS KEYS COUNT HASH...    of that target, if it is a Redis with keys: hashes of some names
 *   prefixes RECORD                       of that target, if it has a prefix key; see cache/prefix/tracker.h
 *   route TARGET FINGERPRINT TEMPLATE SHAPES OWNS FLAGS CURSOR   a rule's keys there, and what is pending for them
 *   colons HASHES                         of the route before it, if it has any; see core/colon_keys.h
 *   unchecked SHAPES                      of that route, if it awaits a survey: those that passed one, if any
 *   stale UNIX_MS                         of that route, if its pending resync counts as lag: since when
 *   end XXH3
 */
#pragma once

#include "base/error.h"
#include "cache/identity.h"
#include "model/position.h"
#include "rules/pattern.h"

enum {
    SAVED_STORES = 1,
    SAVED_MET_COLON = 2, /* the route has colon keys that are not among its saved ones */
    SAVED_RESYNC_PENDING = 4,
    SAVED_PREFILL_PENDING = 8,
    SAVED_PREFILL_BEGUN = 16, /* and got as far as the cursor */
    SAVED_GAP = 32,           /* see has_gap in state.h; the outbox's route has an empty template */
    SAVED_REPEAT = 64,        /* the late pass has yet to repeat a resync */
    SAVED_KEEPS_VALUES = 128, /* that repeat, and the pending resync, only delete the keys that have no row */
    SAVED_EMPTIED = 256,      /* the pending resync is for a table that was truncated or dropped */
};

struct saved_table {
    const char *database, *name;
    uint64_t fingerprint;
    const char *definition; /* see model/table_text.h; or NULL */
};

struct saved_target {
    const char *id;
    struct identity identity;
    const char *prefixes; /* or NULL */
};

struct saved_route {
    const char *target;
    uint64_t fingerprint;
    const char *template, *shapes, *owns;
    uint64_t flags;
    const char *cursor;
    const char *colon_keys;     /* or NULL */
    uint64_t stale_since_ms;    /* Unix time, or 0 */
    const char *granted_shapes; /* NULL if the route's claim is granted; see core/claims.h */
};

/* A zeroed struct is empty. Text is borrowed, or after a load points into `words`. */
struct checkpoint {
    const char *identity;
    uint64_t started;
    bool durable;
    struct position
        position; /* the first and second passes up to here have been acknowledged; a start goes on from it */
    struct position applied; /* the first passes up to here have been too; unknown if it is not saved */
    struct position late;    /* the late passes up to here are done; unknown if all up to `position` are */
    /* How far the stream had got. It is unknown after a clean stop, when nothing has been done since the checkpoint. */
    struct position furthest;
    struct saved_table *tables;
    struct saved_target *targets;
    struct saved_route *routes;
    size_t table_count, target_count, route_count;
    size_t size_limit; /* past this, the definitions and the prefixes are left out; 0 for no limit */
    struct buf words;
};

void checkpoint_free(struct checkpoint *checkpoint);

/* Replaces the contents of `out`. */
void checkpoint_format(const struct checkpoint *checkpoint, struct buf *out);

enum checkpoint_result {
    CHECKPOINT_LOADED,
    CHECKPOINT_ABSENT,
    CHECKPOINT_DAMAGED,
    CHECKPOINT_UNUSABLE, /* unreadable, or of a later version: it must not be overwritten. Sets the error. */
};

/* Unless it is loaded, the checkpoint is left empty. */
enum checkpoint_result checkpoint_parse(struct checkpoint *checkpoint, struct slice text, struct error *error);

/* The keys of a saved route; NULL if it has none. The caller frees the pattern. */
struct pattern *checkpoint_pattern(const struct saved_route *saved);
/* The same, but only the keys that are known to be stoker's to delete. */
struct pattern *checkpoint_granted_pattern(const struct saved_route *saved);
