#include "binlog/fixture.h"

#define NO_GTIDS "0000000000000000"
#define GTIDS_1_TO_4                                                                                                   \
    "0100000000000000 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 0100000000000000 0100000000000000 0500000000000000"

static void the_position_moves_only_when_a_group_ends(void **state)
{
    struct player *player = *state;
    play(player, EVENT_PREVIOUS_GTIDS, GTIDS_1_TO_4);
    play_gtid(player, 5);
    play_query(player, "BEGIN");
    play_insert(player);
    assert_position(player, "b.000001:200 " UUID_A ":1-4");
    play(player, EVENT_XID, XID_BODY);
    assert_position(player, "b.000001:700 " UUID_A ":1-5");
    play_gtid(player, 7);
    play_query(player, "DROP TABLE t");
    assert_position(player, "b.000001:900 " UUID_A ":1-5:7");
    assert_items(player, "map rows | statement |");
}

static void an_anonymous_transaction_leaves_only_the_offset(void **state)
{
    struct player *player = *state;
    play(player, EVENT_PREVIOUS_GTIDS, GTIDS_1_TO_4);
    play_transaction(player, 0);
    assert_position(player, "b.000001:700");
}

static void gtids_count_only_once_the_earlier_ones_are_known(void **state)
{
    struct player *player = *state;
    play_transaction(player, 4);
    assert_position(player, "b.000001:600");
    play_file(player, "b.000002", 4);
    play(player, EVENT_PREVIOUS_GTIDS, GTIDS_1_TO_4);
    assert_position(player, "b.000002:200 " UUID_A ":1-4");
}

static void a_tagged_gtid_joins_the_set(void **state)
{
    struct player *player = *state;
    play(player, EVENT_PREVIOUS_GTIDS, NO_GTIDS);
    add_bytes(&player->body, "02 78 00  00 02  02");
    for (int i = 0; i < 16; i++)
        add_bytes(&player->body, "a902");                        /* 0xAA << 2 | 1 */
    play(player, EVENT_TAGGED_GTID, "04 6109  06 0e 'batch_7'"); /* 300 << 1 << 2 | 1 */
    play_query(player, "DROP TABLE t");
    assert_position(player, "b.000001:400 " UUID_A ":batch_7:300");
}

static void mariadb_keeps_the_latest_gtid_of_each_domain(void **state)
{
    struct player *player = *state;
    play(player, EVENT_GTID_LIST, "02000000 00000000 01000000 0900000000000000 00000000 02000000 0800000000000000");
    assert_position(player, "b.000001:200 0-2-8");
    play_mariadb_gtid(player, 3, 1, false);
    play_query(player, "DELETE FROM t");
    assert_position(player, "b.000001:200 0-2-8");
    play(player, EVENT_XID, XID_BODY);
    play_mariadb_gtid(player, 0, 10, true);
    play_query(player, "DROP TABLE t");
    assert_items(player, "statement | statement |");
    assert_position(player, "b.000001:700 0-7-10,3-7-1");

    decoder_restart(&player->decoder, true, true);
    play_file(player, "b.000001", 4);
    play(player, EVENT_GTID_LIST, "01000000 00000000 02000000 0800000000000000");
    assert_position(player, "b.000001:700 0-7-10,3-7-1");
}

static void a_rotation_moves_to_the_next_file(void **state)
{
    struct player *player = *state;
    play_file(player, "b.999999", 4);
    play_transaction(player, 0);
    assert_int_equal(player->decoder.position.file_created, FILE_CREATED);
    play(player, EVENT_ROTATE, "0400000000000000 'b.1000000'");
    assert_position(player, "b.1000000:4");
    assert_int_equal(player->decoder.position.file_created, 0);
    play(player, EVENT_HEARTBEAT, "'b.999999'");
    assert_position(player, "b.1000000:4");
}

static void a_zero_log_pos_never_becomes_the_position(void **state)
{
    struct player *player = *state;
    player->zero_log_pos = true;
    play_mariadb_gtid(player, 0, 1, false);
    play_insert(player);
    play_insert(player);
    player->zero_log_pos = false;
    play(player, EVENT_XID, XID_BODY);
    assert_items(player, "map rows map rows |");
    assert_position(player, "b.000001:700");
    player->zero_log_pos = true;
    play(player, EVENT_HEARTBEAT, "'b.000001'");
    assert_position(player, "b.000001:700");
}

static void play_huge_transaction(struct player *player)
{
    play_gtid(player, 0);
    play_query(player, "BEGIN");
    play(player, EVENT_TABLE_MAP, MAP_BODY);
    for (int i = 0; i < 5; i++)
        play_sized(player, EVENT_WRITE, ROWS_BODY, 1000000000);
    play(player, EVENT_XID, XID_BODY);
}

static void a_wrapped_offset_is_never_the_resume_offset(void **state)
{
    struct player *player = *state;
    const struct position *position = &player->decoder.position;
    play_transaction(player, 0);
    play_huge_transaction(player);
    assert_position(player, "b.000001:5000001000");
    assert_int_equal(position->resume_offset, 600);

    decoder_restart(&player->decoder, true, false);
    play_file(player, "b.000001", position->resume_offset);
    assert_position(player, "b.000001:5000001000");
    play_huge_transaction(player);
    play_transaction(player, 0);
    assert_position(player, "b.000001:5000001500");
    assert_int_equal(position->resume_offset, 600);

    play(player, EVENT_ROTATE, "0400000000000000 'b.000002'");
    assert_position(player, "b.000002:4");
    assert_int_equal(position->resume_offset, 4);
}

static void a_restart_forgets_the_open_transaction(void **state)
{
    struct player *player = *state;
    play(player, EVENT_PREVIOUS_GTIDS, NO_GTIDS);
    play_transaction(player, 1);
    play_gtid(player, 2);
    play_query(player, "BEGIN");
    play_insert(player);
    assert_items(player, "map rows | map rows");

    decoder_restart(&player->decoder, true, true);
    play_file(player, "b.000001", 4);
    play(player, EVENT_PREVIOUS_GTIDS, NO_GTIDS);
    assert_position(player, "b.000001:700 " UUID_A ":1");
    play_sized(player, EVENT_HEARTBEAT, "'b.000001'", 500); /* in place of what the server skips */
    play_transaction(player, 2);
    assert_items(player, "map rows |");
    assert_position(player, "b.000001:1200 " UUID_A ":1-2");
}

static void gtids_decide_what_covers_what_where_both_have_them(void **state)
{
    (void)state;
    struct position early = {0}, late = {0};
    position_move(&early, BYTES("db1.9"), 900);
    position_move(&late, BYTES("db1.10"), 4);
    assert_true(position_covers(&late, &early));
    assert_false(position_covers(&early, &late));
    assert_false(position_covers(&(struct position){0}, &(struct position){0}));
    early.has_gtids = gtid_set_parse(&early.gtids, UUID_A ":1-9", false);
    assert_true(position_covers(&late, &early));
    late.has_gtids = gtid_set_parse(&late.gtids, UUID_A ":1-8", false);
    assert_false(position_covers(&late, &early));
    assert_true(position_covers(&early, &late));
    position_free(&early);
    position_free(&late);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PLAYER(the_position_moves_only_when_a_group_ends),
        WITH_PLAYER(an_anonymous_transaction_leaves_only_the_offset),
        WITH_PLAYER(gtids_count_only_once_the_earlier_ones_are_known),
        WITH_PLAYER(a_tagged_gtid_joins_the_set),
        WITH_PLAYER(mariadb_keeps_the_latest_gtid_of_each_domain),
        WITH_PLAYER(a_rotation_moves_to_the_next_file),
        WITH_PLAYER(a_zero_log_pos_never_becomes_the_position),
        WITH_PLAYER(a_wrapped_offset_is_never_the_resume_offset),
        WITH_PLAYER(a_restart_forgets_the_open_transaction),
        cmocka_unit_test(gtids_decide_what_covers_what_where_both_have_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
