/* Builds events as a server would, and plays them to a decoder. */
#pragma once

#include <libdeflate.h>

#include "base/encode.h"
#include "base/fixture.h"
#include "binlog/decoder.h"

#define UUID_A "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
#define UUID_B "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"

enum { SERVER_ID = 7, TABLE_ID = 300, FILE_CREATED = 1700000000 };

/* Appends hexadecimal digits, which blanks may separate, and 'text' between quotes. */
static inline struct slice add_bytes(struct buf *out, const char *text)
{
    while (*(text += strspn(text, " "))) {
        size_t quoted = *text == '\'' ? strcspn(text + 1, "'") : 0;
        if (*text == '\'')
            buf_add(out, text + 1, quoted);
        else
            assert_true(decode_hex(out, (struct slice){text, 2}));
        text += quoted + 2;
    }
    return buf_slice(out);
}

/* Appends a whole event; `header.body` is its body. */
static inline void add_event(struct buf *out, struct event header, bool checksum)
{
    size_t start = out->size;
    buf_add_le(out, header.timestamp, 4);
    buf_add_le(out, header.type, 1);
    buf_add_le(out, SERVER_ID, 4);
    buf_add_le(out, 19 + header.body.size + (checksum ? 4 : 0), 4);
    buf_add_le(out, header.end, 4);
    buf_add_le(out, header.flags, 2);
    buf_add_slice(out, header.body);
    if (checksum)
        buf_add_le(out, libdeflate_crc32(0, out->data + start, out->size - start), 4);
}

static inline void add_query_body(struct buf *out, const char *sql)
{
    add_bytes(out, "01000000 00000000 04 0000 0000 'shop' 00");
    buf_add_text(out, sql);
}

struct player {
    struct decoder decoder;
    struct buf body;   /* of the next event */
    struct buf items;  /* a word for each item that says something; "|" where a group ends */
    uint64_t offset;   /* the server's, in its file */
    unsigned flags;    /* of the events to come */
    bool zero_log_pos; /* they do not say where they end */
    bool checksums;
    struct error error;
};

static inline void note_item(struct player *player, const struct item *item, bool was_after_gtid)
{
    static const char *const words[] = {"",          "map ",    "rows ",     "statement ",  "savepoint", "rollback-to",
                                        "rollback ", "prepare", "xa-commit", "xa-rollback", "gap "};
    const char *word = words[item->kind];
    buf_add_text(&player->items, word);
    if (*word && !strchr(word, ' '))
        buf_printf(&player->items, "(%.*s) ", SLICE_ARGS(item->name));
    if (item->ends_transaction && (was_after_gtid || *word))
        buf_add_text(&player->items, "| ");
}

/* Returns false if the decoder fails. */
static inline bool play_bytes(struct player *player, struct slice event)
{
    struct item item;
    enum decode_result result;
    char *copy = exact_copy(event);
    decoder_feed(&player->decoder, (struct slice){copy, event.size});
    for (bool after_gtid = player->decoder.after_gtid;
         (result = decoder_next(&player->decoder, &item, &player->error)) == DECODE_ITEM;
         after_gtid = player->decoder.after_gtid)
        note_item(player, &item, after_gtid);
    free(copy);
    return result == DECODE_EMPTY;
}

/* Plays the body so far, followed by `rest`, as an event that takes `size` bytes of the file. */
static inline void play_sized(struct player *player, unsigned type, const char *rest, uint64_t size)
{
    struct buf event = {0};
    player->offset += size;
    uint32_t end = player->zero_log_pos ? 0 : (uint32_t)player->offset;
    add_event(&event,
              (struct event){type, player->flags, FILE_CREATED, .end = end, .body = add_bytes(&player->body, rest)},
              player->checksums || type == EVENT_FORMAT);
    if (!play_bytes(player, buf_slice(&event)))
        fail_msg("%s", player->error.text);
    buf_free(&event);
    player->body.size = 0;
}

/* Each of these events counts for 100 bytes, which keeps offsets easy to follow. */
static inline void play(struct player *player, unsigned type, const char *rest)
{
    play_sized(player, type, rest, 100);
}

static inline void play_query(struct player *player, const char *sql)
{
    add_query_body(&player->body, sql);
    play(player, EVENT_QUERY, "");
}

static inline void play_gtid(struct player *player, uint64_t number)
{
    buf_add_char(&player->body, 1);
    add_repeated(&player->body, (char)0xAA, 16);
    buf_add_le(&player->body, number, 8);
    play(player, number ? EVENT_GTID : EVENT_ANONYMOUS_GTID, "");
}

static inline void play_mariadb_gtid(struct player *player, uint32_t domain, uint64_t sequence, bool standalone)
{
    buf_add_le(&player->body, sequence, 8);
    buf_add_le(&player->body, domain, 4);
    play(player, EVENT_MARIADB_GTID, standalone ? "01 000000000000" : "00 000000000000");
}

#define MAP_BODY "2c0100000000 0100 04 'shop' 00 01 't' 00 01 03 00 00" /* shop.t (INT) */
#define ROWS_BODY "2c0100000000 0100 0200 01 01 00 2a000000"            /* the row (42) */
#define XID_BODY "0900000000000000"

static inline void play_insert(struct player *player)
{
    play(player, EVENT_TABLE_MAP, MAP_BODY);
    play(player, EVENT_WRITE, ROWS_BODY);
}

/* Five events. A number of 0 is anonymous. */
static inline void play_transaction(struct player *player, uint64_t number)
{
    play_gtid(player, number);
    play_query(player, "BEGIN");
    play_insert(player);
    play(player, EVENT_XID, XID_BODY);
}

/* What a server sends first from a file: a made-up rotation, and the format event, which ends at offset 100. */
static inline void play_file(struct player *player, const char *name, uint64_t offset)
{
    player->zero_log_pos = true;
    buf_add_le(&player->body, offset, 8);
    buf_add_text(&player->body, name);
    play(player, EVENT_ROTATE, "");
    player->zero_log_pos = offset > 4;
    player->offset = 0;
    add_repeated(&player->body, 0, 57);
    play(player, EVENT_FORMAT, player->checksums ? "01" : "00");
    player->zero_log_pos = false;
    player->offset = offset > 4 ? offset : 100;
}

static inline void assert_items(struct player *player, const char *expected)
{
    player->items.size -= player->items.size > 0;
    assert_drained(&player->items, expected);
}

/* `expected` is "FILE:OFFSET", followed by " GTIDS" if the position has them. */
static inline void assert_position(const struct player *player, const char *expected)
{
    const struct position *position = &player->decoder.position;
    struct buf text = {0};
    buf_printf(&text, "%s:%llu%s", position->file, (unsigned long long)position->at.offset,
               position->has_gtids ? " " : "");
    if (position->has_gtids)
        gtid_set_format(&position->gtids, &text);
    assert_drained(&text, expected);
}

/* A player at b.000001:100, of a server with checksums and GTIDs. */
static inline int make_player(void **state)
{
    struct player *player = *state = xcalloc(1, sizeof *player);
    player->checksums = true;
    decoder_init(&player->decoder);
    decoder_restart(&player->decoder, true, true);
    play_file(player, "b.000001", 4);
    return 0;
}

static inline int free_player(void **state)
{
    struct player *player = *state;
    decoder_free(&player->decoder);
    buf_free(&player->body);
    buf_free(&player->items);
    free(player);
    return 0;
}

#define WITH_PLAYER(test) cmocka_unit_test_setup_teardown(test, make_player, free_player)
