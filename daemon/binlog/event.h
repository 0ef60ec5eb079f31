/* The frame around every binlog event: timestamp(4) type(1) server(4) size(4) end(4) flags(2), a body, a CRC32. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

enum { EVENT_HEADER_SIZE = 19, EVENT_SIZE_AT = 9 };
/* Of an event that is larger, as sent or once unpacked, only the start is kept, which says what has been missed. */
enum { EVENT_MAX_SIZE = 256 << 20, EVENT_KEPT_SIZE = 1 << 20 };
enum { EVENT_IGNORABLE = 0x80 };

enum event_type {
    EVENT_QUERY = 2,
    EVENT_STOP = 3,
    EVENT_ROTATE = 4,
    EVENT_INTVAR = 5,
    EVENT_APPEND_BLOCK = 9,
    EVENT_DELETE_FILE = 11,
    EVENT_RAND = 13,
    EVENT_USER_VAR = 14,
    EVENT_FORMAT = 15,
    EVENT_XID = 16,
    EVENT_BEGIN_LOAD = 17,
    EVENT_EXECUTE_LOAD = 18,
    EVENT_TABLE_MAP = 19,
    EVENT_WRITE_V1 = 23,
    EVENT_UPDATE_V1 = 24,
    EVENT_DELETE_V1 = 25,
    EVENT_INCIDENT = 26,
    EVENT_HEARTBEAT = 27,
    EVENT_ROWS_QUERY = 29,
    EVENT_WRITE = 30,
    EVENT_UPDATE = 31,
    EVENT_DELETE = 32,
    EVENT_GTID = 33,
    EVENT_ANONYMOUS_GTID = 34,
    EVENT_PREVIOUS_GTIDS = 35,
    EVENT_TRANSACTION_CONTEXT = 36,
    EVENT_VIEW_CHANGE = 37,
    EVENT_XA_PREPARE = 38,
    EVENT_PARTIAL_UPDATE = 39,
    EVENT_PAYLOAD = 40,
    EVENT_HEARTBEAT_V2 = 41,
    EVENT_TAGGED_GTID = 42,
    /* MariaDB's own */
    EVENT_ANNOTATE_ROWS = 160,
    EVENT_BINLOG_CHECKPOINT = 161,
    EVENT_MARIADB_GTID = 162,
    EVENT_GTID_LIST = 163,
    EVENT_START_ENCRYPTION = 164,
    EVENT_COMPRESSED_QUERY = 165,
    EVENT_COMPRESSED_WRITE_V1 = 166,
    EVENT_COMPRESSED_UPDATE_V1 = 167,
    EVENT_COMPRESSED_DELETE_V1 = 168,
    EVENT_COMPRESSED_WRITE = 169,
    EVENT_COMPRESSED_UPDATE = 170,
    EVENT_COMPRESSED_DELETE = 171,
};

struct event {
    unsigned type, flags;
    uint32_t timestamp, server_id;
    uint32_t end; /* the low 32 bits of the offset after it; 0 if the server does not say */
    struct slice body;
    bool too_large; /* then the body is only its start */
};

/* Splits one event, and verifies its checksum if it has one and is whole. A format event updates `*checksums`. */
bool event_parse(struct event *event, struct slice bytes, bool *checksums, struct error *error);
