#include "binlog/decoder.h"

#include <libdeflate.h>
#include <stdlib.h>

#include "binlog/gtid_event.h"
#include "binlog/query_event.h"
#include "sql/lexer.h"

void decoder_init(struct decoder *decoder)
{
    *decoder = (struct decoder){.inflater = libdeflate_alloc_decompressor()};
    if (!decoder->inflater)
        abort();
}

void decoder_free(struct decoder *decoder)
{
    position_free(&decoder->position);
    libdeflate_free_decompressor(decoder->inflater);
    payload_free(&decoder->payload);
    buf_free(&decoder->text);
    buf_free(&decoder->xid);
}

void decoder_restart(struct decoder *decoder, bool checksums, bool gtids)
{
    decoder->reading = (struct position){0};
    decoder->logged_ms = 0;
    decoder->checksums = checksums;
    decoder->server_has_gtids = gtids;
    decoder->gtids_complete = decoder->position.has_gtids;
    decoder->after_gtid = decoder->in_transaction = decoder->payload.open = false;
    decoder->fed = (struct slice){0};
}

void decoder_feed(struct decoder *decoder, struct slice event)
{
    decoder->fed = event;
}

/* Headers hold 32 bits of the offset, so it wraps in a file over 4 GiB. Some servers write 0 inside a transaction. */
static void note_offset(struct decoder *decoder, uint32_t end)
{
    struct binlog_offset *at = &decoder->reading.at;
    uint32_t step = end - (uint32_t)at->offset;
    if (end != 0 && (end > (uint32_t)at->offset || step <= INT32_MAX))
        at->offset += step;
}

static void move_position(struct decoder *decoder)
{
    struct position *position = &decoder->position;
    const struct position *reading = &decoder->reading;
    if (offset_before(reading->at, position->at))
        return;
    if (reading->at.file_number != position->at.file_number)
        position_move(position, slice_of(reading->file), reading->at.offset);
    else
        position_set_offset(position, reading->at.offset);
    if (reading->file_created)
        position->file_created = reading->file_created;
}

static void end_transaction(struct decoder *decoder, struct item *item)
{
    struct position *position = &decoder->position;
    if (decoder->after_gtid && decoder->transaction_has_gtid)
        gtid_set_add(&position->gtids, &decoder->gtid);
    position->has_gtids = decoder->after_gtid && decoder->transaction_has_gtid && decoder->gtids_complete;
    position->timestamp = item->timestamp;
    decoder->after_gtid = decoder->in_transaction = false;
    move_position(decoder);
    item->ends_transaction = true;
}

static void report_gap(struct item *item, const char *what)
{
    item->kind = ITEM_GAP;
    item->name = slice_of(what);
}

static bool on_gtid(struct decoder *decoder, const struct event *event, struct item *item)
{
    if (decoder->after_gtid)
        report_gap(item, "a transaction without an end in the binlog");
    decoder->after_gtid = true;
    decoder->transaction_has_gtid = event->type != EVENT_ANONYMOUS_GTID;
    decoder->logged_ms = gtid_event_logged_ms(event);
    decoder->position.gtids.mariadb = event->type == EVENT_MARIADB_GTID;
    return gtid_event_parse(event, &decoder->gtid, &decoder->in_transaction);
}

static bool take_prefix(struct slice *sql, const char *prefix)
{
    if (!slice_starts(*sql, slice_of(prefix)))
        return false;
    *sql = slice_after(*sql, strlen(prefix));
    return true;
}

static void name_savepoint(struct decoder *decoder, struct item *item, enum item_kind kind, struct slice quoted)
{
    struct lexer lexer = lexer_start(quoted, false);
    lexer_name(&lexer, &decoder->xid);
    item->kind = kind;
    item->name = buf_slice(&decoder->xid);
}

/* The server writes transaction control itself, always in these words. */
static void on_statement(struct decoder *decoder, struct item *item)
{
    struct slice sql = item->statement.sql;
    if (slice_is(sql, "BEGIN") || take_prefix(&sql, "XA START ")) {
        decoder->in_transaction = true;
    } else if (slice_is(sql, "COMMIT") || slice_is(sql, "ROLLBACK")) {
        item->kind = sql.data[0] == 'R' ? ITEM_ROLLBACK : ITEM_NONE;
        decoder->in_transaction = false;
    } else if (take_prefix(&sql, "SAVEPOINT ")) {
        name_savepoint(decoder, item, ITEM_SAVEPOINT, sql);
    } else if (take_prefix(&sql, "ROLLBACK TO ")) {
        name_savepoint(decoder, item, ITEM_ROLLBACK_TO, sql);
    } else if (take_prefix(&sql, "XA END ")) {
        decoder->xid.size = 0;
        buf_add_slice(&decoder->xid, sql);
    } else if (take_prefix(&sql, "XA COMMIT ") || take_prefix(&sql, "XA ROLLBACK ")) {
        item->kind = item->statement.sql.data[3] == 'C' ? ITEM_XA_COMMIT : ITEM_XA_ROLLBACK;
        item->name = sql;
        decoder->in_transaction = false;
    } else {
        item->kind = ITEM_STATEMENT;
    }
    if (!decoder->in_transaction)
        end_transaction(decoder, item);
}

/* `ends` if the event also holds the end of its transaction. */
static void on_too_large(struct decoder *decoder, const char *what, bool ends, struct item *item)
{
    decoder->text.size = 0;
    buf_printf(&decoder->text, "%s of over %d MB in the binlog", what, EVENT_MAX_SIZE >> 20);
    report_gap(item, buf_text(&decoder->text));
    if (ends || !decoder->in_transaction)
        end_transaction(decoder, item);
}

static bool on_query(struct decoder *decoder, const struct event *event, struct item *item)
{
    bool too_large;
    if (!query_event_parse(&item->statement, event, decoder->inflater, &decoder->text, &too_large))
        return false;
    if (too_large)
        on_too_large(decoder, "a statement", false, item);
    else
        on_statement(decoder, item);
    return true;
}

static void on_xa_prepare(struct decoder *decoder, const struct event *event, struct item *item)
{
    bool one_phase = event->body.size > 0 && event->body.data[0];
    item->kind = one_phase ? ITEM_NONE : ITEM_XA_PREPARE;
    item->name = buf_slice(&decoder->xid);
    end_transaction(decoder, item);
}

static bool on_rotate(struct decoder *decoder, const struct event *event)
{
    struct cursor in = cursor_over(event->body);
    uint64_t offset = cursor_le(&in, 8);
    struct slice file = cursor_rest(&in);
    if (in.failed || offset > INT64_MAX || file.size >= sizeof decoder->reading.file || slice_has(file, '\0'))
        return false;
    position_move(&decoder->reading, file, offset);
    return true;
}

static bool on_previous_gtids(struct decoder *decoder, const struct event *event)
{
    if (decoder->gtids_complete && event->type == EVENT_GTID_LIST)
        return true; /* it would take a resumed MariaDB position back to the start of the file */
    decoder->gtids_complete = true;
    /* A stream resumed within this file has passed transactions that the event does not count. */
    if (decoder->server_has_gtids && !offset_before(decoder->reading.at, decoder->position.at))
        decoder->position.has_gtids = true;
    return gtid_event_add_previous(event, &decoder->position.gtids);
}

static void on_other(struct decoder *decoder, const struct event *event, struct item *item)
{
    static const bool harmless[256] = {
        [EVENT_STOP] = true,
        [EVENT_INTVAR] = true,
        [EVENT_RAND] = true,
        [EVENT_USER_VAR] = true,
        [EVENT_BEGIN_LOAD] = true,
        [EVENT_APPEND_BLOCK] = true,
        [EVENT_DELETE_FILE] = true,
        [EVENT_HEARTBEAT] = true,
        [EVENT_HEARTBEAT_V2] = true,
        [EVENT_ROWS_QUERY] = true,
        [EVENT_VIEW_CHANGE] = true,
        [EVENT_TRANSACTION_CONTEXT] = true,
        [EVENT_ANNOTATE_ROWS] = true,
        [EVENT_BINLOG_CHECKPOINT] = true,
        [EVENT_START_ENCRYPTION] = true,
    };
    if (harmless[event->type] || event->flags & EVENT_IGNORABLE)
        return;
    decoder->text.size = 0;
    if (event->type == EVENT_INCIDENT)
        buf_add_text(&decoder->text, "an incident event, by which the server says that changes are missing");
    else
        buf_printf(&decoder->text, "an event of unknown type %u", event->type);
    report_gap(item, buf_text(&decoder->text));
    if (decoder->after_gtid && !decoder->in_transaction)
        end_transaction(decoder, item);
}

/* Returns false if the event is malformed. */
static bool interpret(struct decoder *decoder, const struct event *event, struct item *item)
{
    if (rows_is_event(event->type)) {
        item->kind = ITEM_ROWS;
        return rows_parse(&item->rows, event);
    }
    switch (event->type) {
    case EVENT_TABLE_MAP:
        item->kind = ITEM_TABLE_MAP;
        return table_map_parse(&item->map, event->body);
    case EVENT_GTID:
    case EVENT_ANONYMOUS_GTID:
    case EVENT_TAGGED_GTID:
    case EVENT_MARIADB_GTID:
        return on_gtid(decoder, event, item);
    case EVENT_QUERY:
    case EVENT_COMPRESSED_QUERY:
    case EVENT_EXECUTE_LOAD:
        return on_query(decoder, event, item);
    case EVENT_PAYLOAD:
        if (event->too_large)
            on_too_large(decoder, "a compressed transaction", true, item);
        return event->too_large; /* else it lies within another */
    case EVENT_XID:
        end_transaction(decoder, item);
        return true;
    case EVENT_XA_PREPARE:
        on_xa_prepare(decoder, event, item);
        return true;
    case EVENT_ROTATE:
        return on_rotate(decoder, event);
    case EVENT_FORMAT:
        decoder->reading.file_created = event->timestamp;
        return true;
    case EVENT_PREVIOUS_GTIDS:
    case EVENT_GTID_LIST:
        return on_previous_gtids(decoder, event);
    default:
        on_other(decoder, event, item);
        return true;
    }
}

/* Gets the next event, from the open payload or else the one fed. Its type is 0 if there is none. */
static bool next_event(struct decoder *decoder, struct event *event, struct error *error)
{
    struct slice bytes;
    event->type = 0;
    if (decoder->fed.data) {
        bytes = decoder->fed;
        decoder->fed.data = NULL;
        if (!event_parse(event, bytes, &decoder->checksums, error))
            return false;
        if (event->type != EVENT_HEARTBEAT || position_file_number(event->body) == decoder->reading.at.file_number)
            note_offset(decoder, event->end);
        if (event->type != EVENT_PAYLOAD || event->too_large)
            return true;
        event->type = 0;
        if (!payload_open(&decoder->payload, event->body, error))
            return false;
    }
    if (decoder->payload.open && !payload_next(&decoder->payload, &bytes, error))
        return false;
    return !decoder->payload.open || event_parse(event, bytes, &(bool){false}, error);
}

enum decode_result decoder_next(struct decoder *decoder, struct item *item, struct error *error)
{
    struct event event;
    if (!next_event(decoder, &event, error))
        return DECODE_FAILED;
    if (event.type == 0)
        return DECODE_EMPTY;
    item->kind = ITEM_NONE;
    item->ends_transaction = false;
    item->timestamp = event.timestamp;
    if (!interpret(decoder, &event, item)) {
        error_set(error, ERROR_TRANSIENT, "an event of type %u is malformed", event.type);
        return DECODE_FAILED;
    }
    if (!decoder->after_gtid && !decoder->in_transaction && !item->ends_transaction) {
        move_position(decoder);
        item->ends_transaction = true;
    }
    return DECODE_ITEM;
}
