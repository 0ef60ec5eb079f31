/*
 * The binlog decoder. The first part is STREAM_ flags. Each other part is an event: type(1) flags(1) end(4) body. It
 * gets its length and checksum here. FRAME_ flags can put it in a compressed transaction, or frame it otherwise.
 */
#include <zstd.h>

#include "binlog/fixture.h"
#include "fuzz/fuzz.h"

enum { MAX_COLUMNS = 64 };

struct stream {
    struct decoder decoder;
    struct table *table; /* an INT, and hidden columns, which may be of any type */
    struct layout layout;
    bool mapped;
    struct buf packed; /* events that wait for their payload */
    bool zstd;
    struct buf scratch;
};

/* Copies the names, so that ASan checks them. */
static void on_impact(void *scratch, enum impact impact, enum verb verb, struct slice database, struct slice name)
{
    REQUIRE(impact <= IMPACT_UNKNOWN && *verb_text(verb));
    buf_add_slice(scratch, database);
    buf_add_slice(scratch, name);
}

static void read_rows(struct stream *stream, struct rows *rows)
{
    struct cell before[MAX_COLUMNS], after[MAX_COLUMNS];
    if (stream->mapped && rows_open(rows, &stream->layout, stream->decoder.inflater, &stream->scratch))
        while (rows_next(rows, &stream->layout, before, after))
            continue;
}

static void use_item(struct stream *stream, struct item *item)
{
    struct error error;
    if (item->kind == ITEM_TABLE_MAP) {
        on_impact(&stream->scratch, IMPACT_TABLE, VERB_OTHER, item->map.database, item->map.name);
        stream->mapped = layout_build(&stream->layout, &item->map, stream->table, &error);
    } else if (item->kind == ITEM_ROWS) {
        read_rows(stream, &item->rows);
    } else if (item->kind == ITEM_STATEMENT) {
        statement_classify(&item->statement, on_impact, &stream->scratch);
        statement_redefines(&item->statement, "c");
    } else if (item->kind != ITEM_NONE && item->kind != ITEM_ROLLBACK) {
        buf_add_slice(&stream->scratch, item->name);
    }
}

/* After a failure the stream starts again, as the daemon's would. */
static void feed(struct stream *stream, struct slice event)
{
    struct decoder *decoder = &stream->decoder;
    char *copy = exact_copy(event);
    struct item item;
    struct error error;
    enum decode_result result;
    decoder_feed(decoder, (struct slice){copy, event.size});
    for (struct binlog_offset at = decoder->position.at; (result = decoder_next(decoder, &item, &error)) == DECODE_ITEM;
         at = decoder->position.at) {
        REQUIRE(!offset_before(decoder->position.at, at));
        REQUIRE(item.ends_transaction || !offset_before(at, decoder->position.at));
        use_item(stream, &item);
    }
    if (result == DECODE_FAILED)
        decoder_restart(decoder, decoder->checksums, decoder->server_has_gtids);
    free(copy);
}

static void feed_framed(struct stream *stream, struct event event)
{
    struct buf bytes = {0};
    add_event(&bytes, event, stream->decoder.checksums || event.type == EVENT_FORMAT);
    feed(stream, buf_slice(&bytes));
    buf_free(&bytes);
}

/* Only the start of such an event reaches the decoder. */
static void feed_too_large(struct stream *stream, struct event event)
{
    struct buf bytes = {0};
    add_event(&bytes, event, false);
    add_repeated(&bytes, 0, EVENT_KEPT_SIZE);
    bytes.data[EVENT_SIZE_AT + 3] = 0x7F;
    feed(stream, buf_slice(&bytes));
    buf_free(&bytes);
}

static void flush_payload(struct stream *stream)
{
    struct slice events = buf_slice(&stream->packed);
    struct buf body = {0};
    if (events.size == 0)
        return;
    add_bytes(&body, stream->zstd ? "02 01 00 00" : "02 03 fcff00 00");
    size_t room = ZSTD_compressBound(events.size);
    if (stream->zstd)
        body.size += ZSTD_compress(buf_reserve(&body, room), room, events.data, events.size, 1);
    else
        buf_add_slice(&body, events);
    feed_framed(stream, (struct event){EVENT_PAYLOAD, .body = buf_slice(&body)});
    stream->packed.size = 0;
    buf_free(&body);
}

static void play_part(struct stream *stream, struct slice part)
{
    struct cursor in = cursor_over(part);
    struct event event = {.timestamp = FILE_CREATED};
    event.type = (unsigned)cursor_le(&in, 1);
    event.flags = (unsigned)cursor_le(&in, 1);
    event.end = (uint32_t)cursor_le(&in, 4);
    event.body = cursor_rest(&in);
    if (event.flags & FRAME_IN_PAYLOAD) {
        stream->zstd = event.flags & FRAME_ZSTD;
        add_event(&stream->packed, event, false);
        return;
    }
    flush_payload(stream);
    if (event.flags & FRAME_NONE)
        feed(stream, event.body);
    else if (event.flags == FRAME_TOO_LARGE)
        feed_too_large(stream, event);
    else
        feed_framed(stream, event);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    struct stream stream = {.table = table_new("shop", "t")};
    table_add_column(stream.table, "c", "int", NULL);
    stream.table->hidden_count = MAX_COLUMNS - 1;
    char settings = *parts_next_text(&parts);
    decoder_init(&stream.decoder);
    decoder_restart(&stream.decoder, settings & STREAM_CHECKSUMS, settings & STREAM_GTIDS);
    while (parts.rest.size > 0)
        play_part(&stream, parts_next(&parts));
    flush_payload(&stream);
    decoder_free(&stream.decoder);
    table_release(stream.table);
    layout_free(&stream.layout);
    buf_free(&stream.packed);
    buf_free(&stream.scratch);
    parts_free(&parts);
    return 0;
}
