#include "store/connection.h"

#include <errno.h>
#include <event2/event.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/client.h"
#include "store/socket_space.h"
#include "store/spare.h"

enum {
    USUAL_READ = 32 << 10,
    ALLOWANCE = 4 << 10, /* of input, and of output, that a connection may hold whatever the budget */
    STALLED_SECONDS = 5,
};

struct connection {
    struct connections *owner;
    LIST_ENTRY(connection) link;
    int fd;
    struct event *event;
    short awaited; /* EV_READ or EV_WRITE, or 0 in the budget's queue or while it waits for fills */
    struct store_client client;
    enum client_status status;
    size_t sent; /* of the output */
    struct claim claim;
    bool gathering; /* the socket stays quiet until it has all that is missing */
    unsigned stalled_seconds;
    LIST_ENTRY(connection) waiting_link;
    bool is_waiting;     /* it is in that list */
    bool lacks_memory;   /* that is what it waits for, and it may have been admitted since */
    bool is_muted;       /* the socket has interrupted this wait */
    struct event *timer; /* runs from the first wait for fills until the input runs out; or NULL */
};

static void stop_waiting(struct connection *connection)
{
    if (connection->is_waiting)
        LIST_REMOVE(connection, waiting_link);
    connection->is_waiting = connection->lacks_memory = connection->is_muted = false;
}

static void close_connection(struct connection *connection)
{
    budget_record(connection->owner->budget, &connection->claim, 0);
    budget_release(connection->owner->budget, &connection->claim);
    LIST_REMOVE(connection, link);
    connection->owner->service.connections--;
    if (connection->event)
        event_free(connection->event);
    if (connection->timer)
        event_free(connection->timer);
    stop_waiting(connection);
    misses_clear(&connection->client.misses);
    close(connection->fd);
    buf_free(&connection->client.input);
    buf_free(&connection->client.output);
    free(connection);
}

static bool is_transient(int code)
{
    return code == EAGAIN || code == EINTR;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static void wait_for_memory(struct connection *connection)
{
    connection->owner->service.counters.memory_waits++;
    connection->lacks_memory = true;
    budget_enqueue(connection->owner->budget, &connection->claim);
}

/* A large value gets memory as it arrives, not as it is announced. */
static size_t free_read_size(const struct connection *connection)
{
    size_t missing = connection->client.missing;
    if (missing <= USUAL_READ)
        return USUAL_READ;
    size_t unread = socket_unread(connection->fd);
    return larger(USUAL_READ, unread < missing ? unread : missing);
}

/* Returns 0 if the connection must wait. */
static size_t frugal_read_size(struct connection *connection)
{
    const struct store_client *client = &connection->client;
    if (client->input.size + client->missing < ALLOWANCE)
        return ALLOWANCE - client->input.size;
    if (client->missing && socket_unread(connection->fd) >= client->missing)
        return client->missing;
    if (client->missing && !connection->gathering) {
        socket_gather(connection->fd, client->missing);
        connection->gathering = true;
    } else { /* a line has no known size, or the socket woke early */
        wait_for_memory(connection);
    }
    return 0;
}

/* This and the next three return false when the connection is over. */
static bool receive(struct connection *connection, size_t size)
{
    struct buf *input = &connection->client.input;
    if (connection->gathering)
        socket_wake_at(connection->fd, 1);
    connection->gathering = false;
    if (input->capacity < input->size + size) { /* exactly, since the budget counts capacity */
        input->capacity = input->size + size;
        input->data = xrealloc(input->data, input->capacity);
    }
    ssize_t count = recv(connection->fd, input->data + input->size, size, 0);
    if (count <= 0)
        return count < 0 && is_transient(errno);
    input->size += (size_t)count;
    connection->owner->service.counters.bytes_read += (size_t)count;
    return true;
}

static bool transmit(struct connection *connection)
{
    struct buf *output = &connection->client.output;
    ssize_t count =
        send(connection->fd, output->data + connection->sent, output->size - connection->sent, MSG_NOSIGNAL);
    if (count < 0)
        return is_transient(errno);
    connection->sent += (size_t)count;
    connection->owner->service.counters.bytes_written += (size_t)count;
    if (connection->sent == output->size) {
        connection->sent = output->size = 0;
        connection->stalled_seconds = 0;
    }
    return true;
}

static bool answer(struct connection *connection)
{
    struct store_client *client = &connection->client;
    bool frugal = !budget_allows(connection->owner->budget, &connection->claim);
    if (connection->status == CLIENT_NEEDS_INPUT) {
        size_t size = frugal ? frugal_read_size(connection) : free_read_size(connection);
        if (size == 0)
            return true;
        if (!receive(connection, size))
            return false;
    }
    uint64_t finished = client->finished;
    client->output_limit = frugal ? larger(ALLOWANCE, socket_send_room(connection->fd)) : 0;
    connection->status = store_client_run(client);
    if (client->finished != finished)
        connection->stalled_seconds = 0;
    if (connection->status == CLIENT_NEEDS_ROOM && client->output.size == 0)
        wait_for_memory(connection);
    return true;
}

static bool take_turn(struct connection *connection)
{
    const struct buf *output = &connection->client.output;
    if (output->size == 0 && !answer(connection))
        return false;
    if (output->size > 0 && !transmit(connection))
        return false;
    return output->size > 0 || connection->status != CLIENT_CLOSE;
}

static void on_ready(int fd, short events, void *context);

static void resume(struct connection *connection)
{
    stop_waiting(connection);
    event_active(connection->event, EV_READ, 0);
}

static void on_timeout(int fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct connection *connection = context;
    misses_give_up(&connection->client.misses);
    if (connection->is_waiting && !connection->lacks_memory)
        resume(connection);
}

/* Keeps the connection in the list of those that wait, or out of it. */
static void note_waiting(struct connection *connection)
{
    connection->is_muted = connection->is_waiting;
    if (connection->status != CLIENT_WAITING && !connection->lacks_memory) {
        stop_waiting(connection);
    } else if (!connection->is_waiting) {
        LIST_INSERT_HEAD(&connection->owner->waiting, connection, waiting_link);
        connection->is_waiting = true;
    }
}

static bool update_timer(struct connection *connection)
{
    int64_t timeout_ms = connection->client.misses.timeout_ms;
    if (!timeout_ms == !connection->timer)
        return true;
    if (connection->timer) {
        event_free(connection->timer);
        connection->timer = NULL;
        return true;
    }
    connection->timer = evtimer_new(connection->owner->base, on_timeout, connection);
    return connection->timer &&
           evtimer_add(connection->timer, (&(struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000})) == 0;
}

/*
 * A paused client waits to write even with nothing to send: that is its place in line for another turn. Most clients
 * are silent while they wait for fills, so their sockets stay registered, which saves two system calls.
 */
static short wanted_events(struct connection *connection)
{
    if (connection->lacks_memory)
        return 0;
    if (connection->client.output.size > 0)
        return EV_WRITE;
    if (connection->status == CLIENT_WAITING && !misses_are_done(&connection->client.misses))
        return connection->is_muted ? 0 : EV_READ;
    return connection->status == CLIENT_NEEDS_INPUT ? EV_READ : EV_WRITE;
}

static bool await_next_turn(struct connection *connection)
{
    short wanted = wanted_events(connection);
    if (wanted == connection->awaited)
        return true;
    if (connection->event)
        event_free(connection->event);
    connection->awaited = wanted;
    connection->event = event_new(connection->owner->base, connection->fd, wanted | EV_PERSIST, on_ready, connection);
    return connection->event && (!wanted || event_add(connection->event, NULL) == 0);
}

static bool holds_much(const struct connection *connection)
{
    return connection->client.input.size > ALLOWANCE || connection->client.output.size > ALLOWANCE;
}

/* A pass lasts until a request is finished and its reply has gone, so that the queue moves. */
static void settle_claim(struct connection *connection, bool finished_request)
{
    struct budget *budget = connection->owner->budget;
    const struct store_client *client = &connection->client;
    budget_record(budget, &connection->claim, client->input.capacity + client->output.capacity);
    bool has_used_pass = connection->claim.state == CLAIM_HAS_PASS && !connection->lacks_memory;
    if (has_used_pass && (!holds_much(connection) || (finished_request && client->output.size == 0)))
        budget_release(budget, &connection->claim);
}

static void on_ready(int fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct connection *connection = context;
    struct connections *owner = connection->owner;
    struct store_client *client = &connection->client;
    uint64_t finished = client->finished;
    bool was_sending = client->output.size > 0;
    spare_borrow(&client->input, &owner->spare_input);
    if (!was_sending)
        spare_borrow(&client->output, &owner->spare_output);
    bool open = take_turn(connection);
    spare_give_back(&client->input, &owner->spare_input);
    spare_give_back(&client->output, &owner->spare_output);
    settle_claim(connection, was_sending || client->finished != finished);
    note_waiting(connection);
    if (!open || !update_timer(connection) || !await_next_turn(connection))
        close_connection(connection);
    budget_admit(owner->budget);
}

void connections_add(struct connections *connections, int fd)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->owner = connections;
    connection->fd = fd;
    connection->client.service = &connections->service;
    connection->status = CLIENT_NEEDS_INPUT;
    connection->claim.wakeup = connections->wakeup;
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connections->service.counters.total_connections++;
    if (!await_next_turn(connection))
        close_connection(connection);
}

void connections_resume(struct connections *connections)
{
    for (struct connection *connection = LIST_FIRST(&connections->waiting), *next; connection; connection = next) {
        next = LIST_NEXT(connection, waiting_link);
        if (connection->lacks_memory ? connection->claim.state != CLAIM_QUEUED
                                     : misses_are_done(&connection->client.misses))
            resume(connection);
    }
}

void connections_shed_stalled(struct connections *connections)
{
    for (struct connection *connection = LIST_FIRST(&connections->all), *next; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        bool stalled = holds_much(connection) && !connection->lacks_memory;
        connection->stalled_seconds = stalled ? connection->stalled_seconds + 1 : 0;
        bool in_the_way = budget_is_spent(connections->budget) && connections->budget->queued > 0;
        if (in_the_way && connection->stalled_seconds > STALLED_SECONDS) {
            connections->service.counters.stalled_connections++;
            close_connection(connection);
        }
    }
    budget_admit(connections->budget);
}

void connections_close(struct connections *connections)
{
    for (struct connection *connection = LIST_FIRST(&connections->all), *next; connection; connection = next) {
        next = LIST_NEXT(connection, link);
        close_connection(connection);
    }
    buf_free(&connections->spare_input);
    buf_free(&connections->spare_output);
    buf_free(&connections->service.scratch);
}
