/* Events past EVENT_MAX_SIZE, and JSON past its depth. */
#include "binlog/fixture.h"
#include "binlog/json.h"

/* Plays the first `kept` bytes of an event that is one byte too large. */
static bool play_start(struct player *player, unsigned type, const char *body, size_t kept)
{
    struct buf event = {0};
    player->offset += EVENT_MAX_SIZE + 1;
    buf_add_le(&event, FILE_CREATED, 4);
    buf_add_le(&event, type, 1);
    buf_add_le(&event, SERVER_ID, 4);
    buf_add_le(&event, EVENT_MAX_SIZE + 1, 4);
    buf_add_le(&event, player->offset, 4 + 2);
    add_bytes(&event, body);
    add_repeated(&event, ' ', kept - event.size);
    bool taken = play_bytes(player, buf_slice(&event));
    buf_free(&event);
    return taken;
}

#define QUERY_HEAD "01000000 00000000 04 0000 0000 'shop' 00"

static void a_compressed_transaction_is_a_gap_that_ends_its_group(void **state)
{
    struct player *player = *state;
    play_gtid(player, 1);
    assert_true(play_start(player, EVENT_PAYLOAD, "02 01 00 00", EVENT_KEPT_SIZE));
    assert_items(player, "gap |");
    assert_int_equal(player->decoder.position.at.offset, player->offset);
    play_transaction(player, 2);
    assert_items(player, "map rows |");
}

static void an_event_within_a_compressed_transaction_is_passed_over_in_little_memory(void **state)
{
    struct player *player = *state;
    struct buf first = {0}, rest = {0};
    add_bytes(&first, "00000000 1e 07000000 05000010 00000000 0000" ROWS_BODY); /* of 256 MB and 5 bytes */
    add_repeated(&first, 0, EVENT_KEPT_SIZE - first.size);
    add_bytes(&rest, "0000000000");
    add_event(&rest, (struct event){EVENT_XID, .body = BYTES("12345678")}, false);
    add_bytes(&player->body, "02 01 00 00");
    for (size_t i = 0, whole = EVENT_MAX_SIZE / EVENT_KEPT_SIZE; i <= whole; i++) { /* a zstd frame each */
        const struct buf *part = i < whole ? &first : &rest;
        player->body.size += ZSTD_compress(buf_reserve(&player->body, 4096), 4096, part->data, part->size, 1);
    }
    player->decoder.after_gtid = player->decoder.in_transaction = true;
    play(player, EVENT_PAYLOAD, "");
    assert_items(player, "rows |");
    assert_in_range(player->decoder.payload.event.capacity, 1, 4 * EVENT_KEPT_SIZE);
    buf_free(&first);
    buf_free(&rest);
}

static void a_statement_is_a_gap_as_its_end_is_unknown(void **state)
{
    struct player *player = *state;
    play_gtid(player, 1);
    assert_true(play_start(player, EVENT_QUERY, QUERY_HEAD "'DROP TABLE a,'", EVENT_KEPT_SIZE));
    assert_items(player, "gap |");
    play_gtid(player, 2);
    play_query(player, "BEGIN");
    play(player, EVENT_COMPRESSED_QUERY, QUERY_HEAD "8c 10000001 00");
    play(player, EVENT_XID, XID_BODY);
    assert_items(player, "gap |");
    assert_null(player->decoder.payload.event.data);
    assert_in_range(player->decoder.text.capacity, 1, 1000);
}

static void a_comment_on_rows_costs_nothing(void **state)
{
    struct player *player = *state;
    play_gtid(player, 1);
    play_query(player, "BEGIN");
    assert_true(play_start(player, EVENT_ROWS_QUERY, "", EVENT_KEPT_SIZE));
    play_insert(player);
    play(player, EVENT_XID, XID_BODY);
    assert_items(player, "map rows |");
}

static void a_small_event_with_a_false_size_is_damage(void **state)
{
    assert_false(play_start(*state, EVENT_WRITE, ROWS_BODY, 100));
}

static bool prints_nested_arrays(unsigned depth)
{
    struct buf document = {0}, out = {0};
    add_bytes(&document, "03");
    for (unsigned level = depth - 1; level > 0; level--) {
        add_bytes(&document, "01000000");
        buf_add_le(&document, level * 13 + 8, 4);
        add_bytes(&document, "03 0d000000");
    }
    bool printed = json_add_text(&out, add_bytes(&document, "00000000 08000000"), false);
    buf_free(&document);
    buf_free(&out);
    return printed;
}

static void json_has_at_most_128_levels(void **state)
{
    (void)state;
    assert_true(prints_nested_arrays(128));
    assert_false(prints_nested_arrays(129));
    assert_false(prints_nested_arrays(200000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PLAYER(a_compressed_transaction_is_a_gap_that_ends_its_group),
        WITH_PLAYER(an_event_within_a_compressed_transaction_is_passed_over_in_little_memory),
        WITH_PLAYER(a_statement_is_a_gap_as_its_end_is_unknown),
        WITH_PLAYER(a_comment_on_rows_costs_nothing),
        WITH_PLAYER(a_small_event_with_a_false_size_is_damage),
        cmocka_unit_test(json_has_at_most_128_levels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
