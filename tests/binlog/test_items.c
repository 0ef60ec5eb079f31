#include "binlog/fixture.h"

static void savepoints_and_rollbacks_are_items(void **state)
{
    struct player *player = *state;
    play_gtid(player, 1);
    play_query(player, "BEGIN");
    play_query(player, "SAVEPOINT `a``b`");
    play_insert(player);
    play_query(player, "ROLLBACK TO \"a`b\"");
    play_query(player, "SAVEPOINT plain");
    play_query(player, "ROLLBACK");
    assert_items(player, "savepoint(a`b) map rows rollback-to(a`b) savepoint(plain) rollback |");
    play_gtid(player, 2);
    play_query(player, "BEGIN");
    play_query(player, "UPDATE t SET v = 'COMMIT'");
    play_query(player, "COMMIT");
    assert_items(player, "statement |");
}

static void play_xa(struct player *player, bool one_phase)
{
    play_gtid(player, 0);
    play_query(player, "XA START X'72',X'',1");
    play_insert(player);
    play_query(player, "XA END X'72',X'',1");
    buf_add_char(&player->body, one_phase);
    play(player, EVENT_XA_PREPARE, "01000000 01000000 00000000 'r'");
}

static void xa_phases_are_groups_with_one_name(void **state)
{
    struct player *player = *state;
    play_xa(player, false);
    assert_items(player, "map rows prepare(X'72',X'',1) |");
    play_gtid(player, 0);
    play_query(player, "XA COMMIT X'72',X'',1");
    assert_items(player, "xa-commit(X'72',X'',1) |");
    play_mariadb_gtid(player, 0, 1, false);
    play_query(player, "XA ROLLBACK X'72',X'',1");
    assert_items(player, "xa-rollback(X'72',X'',1) |");
    play_xa(player, true);
    assert_items(player, "map rows |");
}

static void incidents_and_unknown_events_are_gaps(void **state)
{
    struct player *player = *state;
    play(player, EVENT_INCIDENT, "0100 00");
    play_gtid(player, 1);
    play(player, EVENT_INCIDENT, "0100 00");
    assert_items(player, "gap | gap |");
    play_gtid(player, 2);
    play_query(player, "BEGIN");
    play(player, 99, "00");
    play(player, EVENT_ROWS_QUERY, "01 'x'");
    assert_position(player, "b.000001:400");
    play(player, EVENT_XID, XID_BODY);
    assert_items(player, "gap |");
    player->flags = EVENT_IGNORABLE;
    play(player, 99, "00");
    assert_items(player, "");
    assert_position(player, "b.000001:1000");
}

static void a_group_without_an_end_is_a_gap(void **state)
{
    struct player *player = *state;
    play_gtid(player, 1);
    play_query(player, "BEGIN");
    play_insert(player);
    play_file(player, "b.000002", 4);
    assert_position(player, "b.000001:100");
    play_transaction(player, 2);
    assert_items(player, "map rows gap map rows |");
    assert_position(player, "b.000002:600");
}

static void any_changed_bit_or_missing_byte_fails_the_event(void **state)
{
    struct player *player = *state;
    struct buf event = {0};
    add_event(&event, (struct event){EVENT_XID, .end = 200, .body = BYTES("12345678")}, true);
    for (size_t bit = 0; bit < event.size * 8; bit++) {
        assert_false(play_bytes(player, (struct slice){event.data, bit / 8}));
        event.data[bit / 8] ^= 1 << bit % 8;
        assert_false(play_bytes(player, buf_slice(&event)));
        event.data[bit / 8] ^= 1 << bit % 8;
    }
    assert_contains(player->error.text, "checksum");
    assert_position(player, "b.000001:100");
    assert_true(play_bytes(player, buf_slice(&event)));
    assert_position(player, "b.000001:200");
    buf_free(&event);
}

static void the_format_event_says_whether_a_file_has_checksums(void **state)
{
    struct player *player = *state;
    play(player, EVENT_ROTATE, "0400000000000000 'b.000002'");
    player->offset = 0;
    player->checksums = false;
    add_repeated(&player->body, 0, 57);
    play(player, EVENT_FORMAT, "00");
    play_transaction(player, 0);
    assert_items(player, "map rows |");
    assert_position(player, "b.000002:600");
}

static void a_compressed_transaction_ends_after_its_outer_event(void **state)
{
    struct player *player = *state;
    struct buf inner = {0};
    add_query_body(&player->body, "BEGIN");
    add_event(&inner, (struct event){EVENT_QUERY, .body = buf_slice(&player->body)}, false);
    player->body.size = 0;
    add_bytes(&player->body, ROWS_BODY);
    for (int i = 0; i < 2; i++)
        add_event(&inner, (struct event){EVENT_WRITE, .body = buf_slice(&player->body)}, false);
    add_event(&inner, (struct event){EVENT_XID, .body = BYTES("12345678")}, false);
    player->body.size = 0;

    play_gtid(player, 0);
    add_bytes(&player->body, "02 01 00  00");
    player->body.size += ZSTD_compress(buf_reserve(&player->body, 1000), 1000, inner.data, inner.size, 3);
    play(player, EVENT_PAYLOAD, "");
    play_gtid(player, 0);
    add_bytes(&player->body, "02 03 fcff00  00"); /* not compressed */
    buf_add_slice(&player->body, buf_slice(&inner));
    play(player, EVENT_PAYLOAD, "");
    assert_items(player, "rows rows | rows rows |");
    assert_position(player, "b.000001:500");
    buf_free(&inner);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PLAYER(savepoints_and_rollbacks_are_items),
        WITH_PLAYER(xa_phases_are_groups_with_one_name),
        WITH_PLAYER(incidents_and_unknown_events_are_gaps),
        WITH_PLAYER(a_group_without_an_end_is_a_gap),
        WITH_PLAYER(any_changed_bit_or_missing_byte_fails_the_event),
        WITH_PLAYER(the_format_event_says_whether_a_file_has_checksums),
        WITH_PLAYER(a_compressed_transaction_ends_after_its_outer_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
