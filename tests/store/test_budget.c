/* Connections' memory, over socket pairs with small buffers, and the event loops of two threads, which the test turns.
 */
#include <event2/event.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/wakeup.h"
#include "store/connection.h"
#include "store/fixture.h"

enum { CROWD = 40, THREADS = 2, MAX_HELD = BUDGET_BYTES + (BUDGET_PASSES + 2) * MB, PATIENCE_TURNS = 100000 };

#define REPLY_SIZE (strlen("VALUE a 0 1048576\r\n\r\nEND\r\n") + MB)

#define TOTAL(scene, counter)                                                                                          \
    ((scene)->threads[0].service.counters.counter + (scene)->threads[1].service.counters.counter)

struct scene {
    struct store *store;
    struct budget budget;
    struct connections threads[THREADS];
    int fds[CROWD + 1]; /* the clients' ends; the last is a newcomer's */
};

static int set_scene(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    scene->store = store_new(STORE_MIN_MEMORY);
    put_sized(scene->store, slice_of("a"), MB, 0);
    budget_init(&scene->budget);
    for (size_t i = 0; i < THREADS; i++)
        scene->threads[i] =
            (struct connections){event_base_new(), {.store = scene->store}, &scene->budget, .wakeup = wakeup_new()};
    for (size_t i = 0; i < COUNT(scene->fds); i++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
        for (size_t end = 0; end < 2; end++)
            setsockopt(ends[end], SOL_SOCKET, SO_SNDBUF, &(int){100000}, sizeof(int));
        connections_add(&scene->threads[i % THREADS], ends[0]);
        scene->fds[i] = ends[1];
    }
    return 0;
}

static int clear_scene(void **state)
{
    struct scene *scene = *state;
    for (size_t i = 0; i < THREADS; i++) {
        connections_close(&scene->threads[i]);
        event_base_free(scene->threads[i].base);
        close(scene->threads[i].wakeup);
    }
    assert_int_equal(scene->budget.held + scene->budget.queued + scene->budget.passes_out, 0);
    store_free(scene->store);
    for (size_t i = 0; i < COUNT(scene->fds); i++)
        close(scene->fds[i]);
    free(scene);
    return 0;
}

static void turn(struct scene *scene)
{
    for (struct connections *thread = scene->threads; thread < scene->threads + THREADS; thread++) {
        if (eventfd_read(thread->wakeup, &(eventfd_t){0}) == 0)
            connections_resume(thread);
        event_base_loop(thread->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
        assert_in_range(scene->budget.held, 0, MAX_HELD);
    }
}

static void say(struct scene *scene, size_t client, const char *text)
{
    assert_int_equal(send(scene->fds[client], text, strlen(text), MSG_NOSIGNAL), strlen(text));
    turn(scene);
}

/* Returns how many bytes had arrived. */
static size_t take(struct scene *scene, size_t client)
{
    static char bytes[MB];
    ssize_t count = recv(scene->fds[client], bytes, sizeof bytes, 0);
    return count > 0 ? (size_t)count : 0;
}

static void pass_seconds(struct scene *scene, unsigned seconds)
{
    for (unsigned i = 0; i < seconds; i++) {
        for (size_t thread = 0; thread < THREADS; thread++)
            connections_shed_stalled(&scene->threads[thread]);
        turn(scene);
    }
}

/* The whole crowd sends `request` and reads, as fast as its sockets allow. */
static void converse(struct scene *scene, struct slice request, size_t reply_size)
{
    size_t sent[CROWD] = {0}, received = 0;
    for (unsigned turns = 0; received < CROWD * reply_size; turns++) {
        assert_true(turns < PATIENCE_TURNS);
        for (size_t i = 0; i < CROWD; i++) {
            ssize_t count = send(scene->fds[i], request.data + sent[i], request.size - sent[i], MSG_NOSIGNAL);
            sent[i] += count > 0 ? (size_t)count : 0;
            received += take(scene, i);
        }
        turn(scene);
    }
    assert_true(TOTAL(scene, memory_waits) > 0);
    assert_int_equal(scene->budget.held, 0);
}

static void a_crowd_of_readers_takes_turns(void **state)
{
    converse(*state, slice_of("get a\r\nget a\r\n"), 2 * REPLY_SIZE);
}

static void a_crowd_of_writers_takes_turns(void **state)
{
    struct buf request = {0};
    buf_printf(&request, "set b 0 0 %d\r\n", MB);
    add_repeated(&request, 'v', MB);
    buf_add_text(&request, "\r\n");
    converse(*state, buf_slice(&request), strlen("STORED\r\n"));
    buf_free(&request);
}

static void a_crowd_of_long_lines_takes_turns(void **state)
{
    struct buf request = {0};
    buf_add_text(&request, "get b");
    add_repeated(&request, ' ', MB / 2);
    buf_add_text(&request, "\r\n");
    converse(*state, buf_slice(&request), strlen("END\r\n"));
    buf_free(&request);
}

static void stalled_clients_stay_while_nobody_waits(void **state)
{
    struct scene *scene = *state;
    for (size_t i = 0; i < BUDGET_BYTES / MB; i++)
        say(scene, i, "get a\r\n");
    pass_seconds(scene, 100);
    assert_int_equal(TOTAL(scene, stalled_connections), 0);
}

static void a_stalled_crowd_delays_only_large_replies_and_not_for_long(void **state)
{
    struct scene *scene = *state;
    for (size_t i = 0; i < CROWD; i++)
        say(scene, i, "get a\r\n");
    say(scene, CROWD, "get b\r\nget a\r\n");
    assert_int_equal(take(scene, CROWD), strlen("END\r\n"));
    pass_seconds(scene, 3);
    assert_int_equal(take(scene, CROWD) + TOTAL(scene, stalled_connections), 0);
    pass_seconds(scene, 3);
    size_t received = 0;
    for (unsigned turns = 0; turns < 100; turns++) {
        turn(scene);
        received += take(scene, CROWD);
    }
    assert_int_equal(received, REPLY_SIZE);
    assert_in_range(TOTAL(scene, stalled_connections), 1, MAX_HELD / MB);
}

#define WITH_SCENE(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCENE(a_crowd_of_readers_takes_turns),
        WITH_SCENE(a_crowd_of_writers_takes_turns),
        WITH_SCENE(a_crowd_of_long_lines_takes_turns),
        WITH_SCENE(stalled_clients_stay_while_nobody_waits),
        WITH_SCENE(a_stalled_crowd_delays_only_large_replies_and_not_for_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
