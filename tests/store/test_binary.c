/* The binary protocol's framing. Its replies are compared with memcached's in tests/e2e/test_store_differential.py. */
#include "base/cursor.h"
#include "store/binary.h"
#include "store/peer.h"

enum { GET = 0x00, INCR = 0x05, NOOP = 0x0a, GETK = 0x0c, SETQ = 0x11, GAT = 0x1d, UNKNOWN = 0x55 };

static void add_packet(struct buf *out, uint8_t opcode, uint8_t extras_size, const char *key, const char *value)
{
    uint8_t body_size = extras_size + strlen(key) + strlen(value);
    uint8_t header[BINARY_HEADER_SIZE] = {BINARY_REQUEST_MAGIC, opcode, 0, strlen(key), extras_size, [11] = body_size};
    buf_add(out, header, sizeof header);
    add_repeated(out, 0, extras_size);
    buf_add_text(out, key);
    buf_add_text(out, value);
}

static void add_conversation(struct buf *out)
{
    add_packet(out, SETQ, 8, "a", "41");
    add_packet(out, UNKNOWN, 4, "key", "skipped");
    add_packet(out, GETK, 0, "a", "");
    add_packet(out, INCR, 20, "a", "");
    add_packet(out, GAT, 4, "b", "");
    add_packet(out, NOOP, 0, "", "");
}

/* Fails unless the bytes are whole replies. */
static unsigned count_replies(const struct buf *replies)
{
    unsigned count = 0;
    for (struct cursor bytes = cursor_over(buf_slice(replies)); cursor_left(&bytes) > 0; count++) {
        assert_int_equal(cursor_be(&bytes, 1), BINARY_REPLY_MAGIC);
        cursor_take(&bytes, 7);
        cursor_take(&bytes, cursor_be(&bytes, 4) + 12);
        assert_false(bytes.failed);
    }
    return count;
}

static void requests_may_arrive_byte_by_byte(void **state)
{
    struct peer *peer = *state;
    add_conversation(&peer->request);
    for (size_t i = 0; i < peer->request.size; i++)
        feed(peer, (struct slice){peer->request.data + i, 1});
    assert_int_equal(count_replies(&peer->replies), 5);
    assert_int_equal(occurrences(&peer->replies, "a41"), 1);
    assert_int_equal(peer->client.input.size, 0);
}

static void a_reply_without_room_waits(void **state)
{
    struct peer *peer = *state;
    put_sized(peer->service.store, slice_of("a"), 2000, 0);
    add_packet(&peer->request, GET, 0, "a", "");
    peer->client.output_limit = 1000;
    assert_int_equal(feed(peer, buf_slice(&peer->request)), 0);
    peer->client.output_limit = 0;
    assert_int_equal(feed(peer, slice_of("")), BINARY_HEADER_SIZE + 4 + 2000);
    assert_int_equal(peer->service.counters.cmd_get, 1);
}

static void a_key_with_a_line_end_breaks_no_text_reply(void **state)
{
    struct peer *peer = *state;
    add_packet(&peer->request, SETQ, 8, "a\r\n", "");
    feed(peer, buf_slice(&peer->request));
    peer->client.protocol = NULL;
    assert_string_equal(ask(peer, "mg YQ0K b k\r\nstats cachedump 1 0\r\n"), "HD kYQ0K b\r\nEND\r\n");
}

static void damaged_requests_get_whole_replies(void **state)
{
    struct peer *peer = *state;
    uint64_t random = 1;
    for (unsigned i = 0; i < 20000; i++) {
        buf_reset(&peer->request);
        add_conversation(&peer->request);
        for (unsigned changes = random_below(&random, 6); changes > 0; changes--)
            peer->request.data[1 + random_below(&random, peer->request.size - 1)] =
                (char)random_below(&random, changes % 2 ? 40 : 256);
        buf_reset(&peer->replies);
        feed(peer, buf_slice(&peer->request));
        count_replies(&peer->replies);
        buf_reset(&peer->client.input);
        peer->client.to_discard = 0;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PEER(requests_may_arrive_byte_by_byte),
        WITH_PEER(a_reply_without_room_waits),
        WITH_PEER(a_key_with_a_line_end_breaks_no_text_reply),
        WITH_PEER(damaged_requests_get_whole_replies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
