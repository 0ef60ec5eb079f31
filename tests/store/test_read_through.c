/* Misses that are read through, with the test in the place of the daemon's readers. Keys that start with r are. */
#include "store/binary.h"
#include "store/peer.h"

struct scene {
    struct peer *peer;
    struct peer other; /* a second client of the same store */
    struct fill_rule rule;
    struct fill *batch[FILL_MAX_BATCH];
    size_t count;
};

static struct fill_rule *find_rule(void *scene, struct slice key)
{
    return key.data[0] == 'r' ? &((struct scene *)scene)->rule : NULL;
}

static int make_scene(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    make_peer((void **)&scene->peer);
    struct service *service = &scene->peer->service;
    scene->other.client.service = service;
    scene->rule = (struct fill_rule){60000, .is_batched = true, .max_readers = 2, .is_readable = true};
    service->fills = fills_new(service->store);
    fills_open_wakeup(service->fills, 0);
    fills_set_finder(service->fills, find_rule, scene);
    return 0;
}

static int free_scene(void **state)
{
    struct scene *scene = *state;
    misses_clear(&scene->peer->client.misses);
    misses_clear(&scene->other.client.misses);
    buf_free(&scene->other.client.input);
    buf_free(&scene->other.client.output);
    buf_free(&scene->other.replies);
    fills_free(scene->peer->service.fills);
    free_peer((void **)&scene->peer);
    free(scene);
    return 0;
}

static void take(struct scene *scene, size_t expected)
{
    scene->count = fills_take(scene->peer->service.fills, scene->batch, false);
    assert_int_equal(scene->count, expected);
}

/* A key's value is its last letter, and one that ends in 0 has no row. */
static void finish(struct scene *scene)
{
    for (size_t i = 0; i < scene->count; i++) {
        struct slice last = slice_after(scene->batch[i]->key, scene->batch[i]->key.size - 1);
        if (slice_is(last, "0"))
            fill_set_absent(scene->batch[i], 0);
        else
            fill_set_value(scene->batch[i], last, 4, 0);
    }
    fills_finish(scene->peer->service.fills, scene->batch, scene->count);
}

/* Reads so many keys in one batch, and returns the replies that had waited for them. */
static const char *read_keys(struct scene *scene, size_t expected)
{
    take(scene, expected);
    finish(scene);
    return ask(scene->peer, "");
}

static void replies_keep_their_order_and_a_write_ends_the_batch(void **state)
{
    struct scene *scene = *state;
    assert_string_equal(ask(scene->peer, "set a 0 0 1\r\nx\r\nget a r1 r0 a r1\r\nmg r2 v q\r\ngat 9 r3\r\n"
                                         "delete a\r\nget r4\r\n"),
                        "STORED\r\nVALUE a 0 1\r\nx\r\n");
    assert_string_equal(read_keys(scene, 4), "VALUE r1 4 1\r\n1\r\nVALUE a 0 1\r\nx\r\nVALUE r1 4 1\r\n1\r\nEND\r\n"
                                             "VA 1\r\n2\r\nVALUE r3 4 1\r\n3\r\nEND\r\nDELETED\r\n");
    assert_string_equal(read_keys(scene, 1), "VALUE r4 4 1\r\n4\r\nEND\r\n");
    assert_string_equal(ask(scene->peer, "mg r0\r\nmg r3 t\r\n"), "EN\r\nHD t9\r\n");
    assert_int_equal(store_totals(scene->peer->service.store).misses, 7);
}

static void quiet_binary_gets_are_read_together(void **state)
{
    struct scene *scene = *state;
    struct buf *request = &scene->peer->request;
    for (const char *digit = "102"; *digit; digit++) {
        buf_add(request, (uint8_t[BINARY_HEADER_SIZE]){BINARY_REQUEST_MAGIC, 0x0d, 0, 2, [11] = 2}, BINARY_HEADER_SIZE);
        buf_printf(request, "r%c", *digit);
    }
    feed(scene->peer, buf_slice(request));
    read_keys(scene, 3);
    assert_int_equal(scene->peer->replies.size, 2 * (BINARY_HEADER_SIZE + 4 + 2 + 1));
    assert_memory_equal(scene->peer->replies.data + BINARY_HEADER_SIZE + 4, "r11", 3);
}

static void the_daemons_own_connections_read_nothing_through(void **state)
{
    struct scene *scene = *state;
    uint8_t binary[2 * BINARY_HEADER_SIZE + 1] = {
        BINARY_REQUEST_MAGIC, BINARY_UNCOUNTED, [24] = BINARY_REQUEST_MAGIC, [27] = 1, [35] = 1, [48] = 'r'};
    assert_string_equal(ask(scene->peer, "uncounted\r\nget r1\r\n"), "OK\r\nEND\r\n");
    feed(&scene->other, (struct slice){(const char *)binary, sizeof binary});
    assert_int_equal(occurrences(&scene->other.replies, "Not found"), 1);
    take(scene, 0);
}

static void a_change_overrides_a_read_and_later_misses_do_not_share_it(void **state)
{
    struct scene *scene = *state;
    struct store *store = scene->peer->service.store;
    ask(scene->peer, "get r1 r2 r3\r\n");
    take(scene, 3);
    assert_true(store_has(store, slice_of("r1")));
    store_delete(store, slice_of("r1"));
    store_put(store, STORE_NO_OWNER, slice_of("r2"), slice_of("new"), 0, 0, true);
    assert_string_equal(ask(&scene->other, "mg r1 v\r\nmg r3 v\r\n"), "");
    assert_int_equal(scene->rule.shared, 1);
    finish(scene);
    assert_string_equal(ask(scene->peer, ""),
                        "VALUE r1 4 1\r\n1\r\nVALUE r2 0 3\r\nnew\r\nVALUE r3 4 1\r\n3\r\nEND\r\n");
    assert_string_equal(ask(&scene->other, ""), "");
    read_keys(scene, 1);
    assert_string_equal(ask(&scene->other, ""), "VA 1\r\n1\r\nVA 1\r\n3\r\n");
}

static void a_new_era_ends_absences_and_reads_under_way(void **state)
{
    struct scene *scene = *state;
    struct store *store = scene->peer->service.store;
    ask(scene->peer, "get r0\r\n");
    read_keys(scene, 1);
    assert_string_equal(ask(scene->peer, "lru_crawler mgdump all\r\nme r0\r\nget r0\r\nget r1\r\n"),
                        "EN\r\nEN\r\nEND\r\n");
    store_forget_blanks(store);
    assert_string_equal(read_keys(scene, 1), "VALUE r1 4 1\r\n1\r\nEND\r\n");
    assert_false(store_has(store, slice_of("r0")) || store_has(store, slice_of("r1")));
}

static void absences_are_evicted(void **state)
{
    struct scene *scene = *state;
    ask(scene->peer, "get r0\r\n");
    read_keys(scene, 1);
    put_range(scene->peer->service.store, "filler", 100, 100 << 10, 0);
    assert_false(store_has(scene->peer->service.store, slice_of("r0")));
}

static void no_write_of_a_client_is_kept(void **state)
{
    struct scene *scene = *state;
    assert_string_equal(ask(scene->peer, "add r1 0 0 1\r\nx\r\nms r2 1\r\nx\r\nma r3 N0 J5 v\r\n"),
                        "STORED\r\nHD\r\nVA 1\r\n5\r\n");
    ask(scene->peer, "get r1 r2 r3\r\n");
    read_keys(scene, 3);
    assert_string_equal(ask(scene->peer, "append r1 0 0 1\r\nx\r\nincr r2 1\r\nmd r3 x\r\n"), "STORED\r\n3\r\nHD\r\n");
    assert_int_equal(store_totals(scene->peer->service.store).items, 0);
}

static void a_client_that_is_out_of_time_gets_plain_misses_until_its_input_ends(void **state)
{
    struct scene *scene = *state;
    ask(scene->peer, "get r1\r\nmn\r\nget r2\r\n");
    misses_give_up(&scene->peer->client.misses);
    assert_string_equal(ask(scene->peer, ""), "END\r\nMN\r\nEND\r\n");
    assert_string_equal(ask(scene->peer, "get r1\r\n"), "");
    assert_string_equal(read_keys(scene, 1), "VALUE r1 4 1\r\n1\r\nEND\r\n");
}

static void the_queue_is_bounded(void **state)
{
    struct scene *scene = *state;
    unsigned asked = 0;
    while (scene->rule.failures == 0) {
        buf_reset(&scene->peer->request);
        buf_printf(&scene->peer->request, "get r%u\r\n", asked++);
        ask(scene->peer, buf_text(&scene->peer->request));
        misses_give_up(&scene->peer->client.misses);
        ask(scene->peer, "");
        assert_in_range(asked, 1, 10000);
    }
    assert_int_equal(store_totals(scene->peer->service.store).items, asked - 1);
}

#define WITH_SCENE(test) cmocka_unit_test_setup_teardown(test, make_scene, free_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCENE(replies_keep_their_order_and_a_write_ends_the_batch),
        WITH_SCENE(quiet_binary_gets_are_read_together),
        WITH_SCENE(the_daemons_own_connections_read_nothing_through),
        WITH_SCENE(a_change_overrides_a_read_and_later_misses_do_not_share_it),
        WITH_SCENE(a_new_era_ends_absences_and_reads_under_way),
        WITH_SCENE(absences_are_evicted),
        WITH_SCENE(no_write_of_a_client_is_kept),
        WITH_SCENE(a_client_that_is_out_of_time_gets_plain_misses_until_its_input_ends),
        WITH_SCENE(the_queue_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
