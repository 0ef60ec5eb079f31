/*
 * Turns a server's events into items, and keeps the position. It does no I/O, and allocates only while buffers grow.
 *
 * Events come in groups: a GTID, then either one statement or a transaction up to its commit. The position moves only
 * when a group ends, or on an event between groups, so a stream can always be resumed from it.
 */
#pragma once

#include "binlog/payload.h"
#include "binlog/rows.h"
#include "model/position.h"
#include "sql/statement.h"

enum item_kind {
    ITEM_NONE, /* nothing but, perhaps, the end of a group */
    ITEM_TABLE_MAP,
    ITEM_ROWS,
    ITEM_STATEMENT,
    ITEM_SAVEPOINT,   /* `name` */
    ITEM_ROLLBACK_TO, /* `name` */
    ITEM_ROLLBACK,
    ITEM_XA_PREPARE, /* `name` is the XID, here and in the next two */
    ITEM_XA_COMMIT,
    ITEM_XA_ROLLBACK,
    ITEM_GAP, /* changes that the binlog does not show, or that stoker cannot read; `name` says which */
};

/* Valid until the next call to the decoder. */
struct item {
    enum item_kind kind;
    bool ends_transaction; /* the position now lies after it */
    uint32_t timestamp;
    struct slice name;
    union {
        struct table_map map;
        struct rows rows;
        struct statement statement;
    };
};

struct decoder {
    struct position position;
    int64_t logged_ms; /* the Unix time at which this server logged the latest group; 0 if its event does not say */
    struct libdeflate_decompressor *inflater;

    /* The rest is private. */
    struct position reading; /* of the last event, without GTIDs; in a resumed stream it starts behind `position` */
    bool checksums, server_has_gtids, after_gtid, in_transaction;
    bool gtids_complete; /* the set has everything before this file */
    bool transaction_has_gtid;
    struct gtid_range gtid;
    struct slice fed;
    struct payload payload;
    struct buf text, xid;
};

void decoder_init(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

/* Prepares for a new stream from `position`, and forgets a half-read group. The flags are the server's settings. */
void decoder_restart(struct decoder *decoder, bool checksums, bool gtids);

/* Takes one event, whose bytes must stay valid until decoder_next() has returned DECODE_EMPTY. */
void decoder_feed(struct decoder *decoder, struct slice event);

enum decode_result { DECODE_ITEM, DECODE_EMPTY, DECODE_FAILED };
enum decode_result decoder_next(struct decoder *decoder, struct item *item, struct error *error);
