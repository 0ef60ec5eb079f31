/* The server, over loopback sockets on a port that the system picks. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "store/fixture.h"
#include "store/server.h"

enum { THREADS = 3 };
enum { PATIENCE_SECONDS = 60 }; /* turns a hang into a failure */

struct served {
    struct store *store;
    struct fills *fills;
    struct store_server *server;
    struct address address;
};

static int start_server(void **state)
{
    struct served *served = *state = xcalloc(1, sizeof *served);
    struct error error;
    served->store = store_new(STORE_MIN_MEMORY);
    served->address = (struct address){.host = "127.0.0.1", .text = "127.0.0.1"};
    served->fills = fills_new(served->store);
    served->server = store_server_start(served->store, served->fills, &served->address, THREADS, &error);
    assert_non_null(served->server);
    served->address.port = store_server_port(served->server);
    return 0;
}

static int stop_server(void **state)
{
    struct served *served = *state;
    store_server_stop(served->server);
    fills_free(served->fills);
    store_free(served->store);
    free(served);
    return 0;
}

static int connect_to(const struct served *served)
{
    struct error error;
    int fd = net_connect(&served->address, PATIENCE_SECONDS * 1000, &error);
    assert_true(fd >= 0);
    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS}, sizeof(struct timeval));
    return fd;
}

static void say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static void hear(int fd, const char *expected)
{
    char reply[256] = {0};
    assert_int_equal(recv(fd, reply, strlen(expected), MSG_WAITALL), strlen(expected));
    assert_string_equal(reply, expected);
}

/* Reads until the server hangs up, closes the socket, and returns the number of bytes. */
static size_t drain(int fd)
{
    char bytes[65536];
    size_t total = 0;
    ssize_t count;
    while ((count = recv(fd, bytes, sizeof bytes, 0)) > 0)
        total += (size_t)count;
    assert_int_equal(count, 0);
    close(fd);
    return total;
}

static void clients_and_the_daemon_share_the_store(void **state)
{
    struct served *served = *state;
    int fd = connect_to(served);
    store_put(served->store, STORE_NO_OWNER, slice_of("row"), slice_of("{}"), 0, 0, false);
    say(fd, "get row\r\nflush_all\r\nset own 0 0 1\r\nx\r\nquit\r\n");
    hear(fd, "VALUE row 0 2\r\n{}\r\nEND\r\nOK\r\nSTORED\r\n");
    assert_int_equal(drain(fd), 0);
    assert_int_equal(store_flushes(served->store), 1);
    assert_true(store_delete(served->store, slice_of("own")));
}

static void a_taken_port_is_refused(void **state)
{
    struct served *served = *state;
    struct error error;
    assert_null(store_server_start(served->store, served->fills, &served->address, THREADS, &error));
    assert_int_equal(error.kind, ERROR_REFUSED);
}

static void slow_and_vanishing_clients_hold_up_nobody(void **state)
{
    struct served *served = *state;
    put_sized(served->store, slice_of("a"), MB, 0);
    int slow_reader = connect_to(served), slow_writer = connect_to(served), vanishing = connect_to(served);
    for (unsigned i = 0; i < 10; i++) {
        say(slow_reader, "get a a a\r\n");
        say(vanishing, "get a a a\r\n");
    }
    shutdown(slow_reader, SHUT_WR);
    say(slow_writer, "set b 0 0 2\r\nx");
    close(vanishing);

    int other = connect_to(served);
    say(other, "get b\r\n");
    hear(other, "END\r\n");
    say(slow_writer, "y\r\n");
    hear(slow_writer, "STORED\r\n");
    assert_int_equal(drain(slow_reader), 30 * (strlen("VALUE a 0 1048576\r\n\r\n") + MB) + 10 * strlen("END\r\n"));
    close(slow_writer);
    close(other);
}

static void a_thousand_clients_are_served_at_once(void **state)
{
    struct rlimit files;
    int fds[1000];
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 3 * COUNT(fds))
        skip();
    for (size_t i = 0; i < COUNT(fds); i++) {
        fds[i] = connect_to(*state);
        say(fds[i], "get ");
    }
    for (size_t i = 0; i < COUNT(fds); i++)
        say(fds[i], "a\r\n");
    for (size_t i = 0; i < COUNT(fds); i++) {
        hear(fds[i], "END\r\n");
        close(fds[i]);
    }
}

static void clients_leave_descriptors_for_the_daemon(void **state)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){40, files.rlim_max});
    start_server(state);
    setrlimit(RLIMIT_NOFILE, &files);
    int fds[21];
    for (size_t i = 0; i < COUNT(fds); i++)
        fds[i] = connect_to(*state);
    hear(fds[20], "ERROR Too many open connections\r\n");
    say(fds[19], "get a\r\n");
    hear(fds[19], "END\r\n");
    for (size_t i = 0; i < COUNT(fds); i++)
        close(fds[i]);
}

#define WITH_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    const struct CMUnitTest tests[] = {
        WITH_SERVER(clients_and_the_daemon_share_the_store),
        WITH_SERVER(a_taken_port_is_refused),
        WITH_SERVER(slow_and_vanishing_clients_hold_up_nobody),
        WITH_SERVER(a_thousand_clients_are_served_at_once),
        cmocka_unit_test_teardown(clients_leave_descriptors_for_the_daemon, stop_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
