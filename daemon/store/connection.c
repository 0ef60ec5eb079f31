#include "store/connection.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/text.h"

enum {
    SMALLEST_READ = 16 << 10,
    LARGEST_SPARE = 256 << 10,
    BUFFER_BUDGET = 16 << 20,
    STALLED_SECONDS = 5,
};

struct connection {
    struct connections *owner;
    LIST_ENTRY(connection) link;
    int fd;
    struct event *event;
    short awaited; /* EV_READ or EV_WRITE */
    struct text_client client;
    enum text_status status;
    size_t sent; /* of the output */
    unsigned stalled_seconds;
};

static void close_connection(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    connection->owner->service.connections--;
    if (connection->event)
        event_free(connection->event);
    close(connection->fd);
    buf_free(&connection->client.input);
    buf_free(&connection->client.output);
    free(connection);
}

static void borrow(struct buf *buf, struct buf *spare)
{
    if (buf->data)
        return;
    *buf = *spare;
    *spare = (struct buf){0};
}

static void give_back(struct buf *buf, struct buf *spare)
{
    if (buf->size > 0)
        return;
    if (spare->data || buf->capacity > LARGEST_SPARE)
        buf_free(buf);
    else
        *spare = *buf;
    *buf = (struct buf){0};
}

static bool is_transient(int code)
{
    return code == EAGAIN || code == EINTR;
}

/* This and the next three return false when the connection is over. */
static bool receive(struct connection *connection)
{
    struct buf *input = &connection->client.input;
    char *room = buf_reserve(input, SMALLEST_READ);
    ssize_t count = recv(connection->fd, room, input->capacity - input->size, 0);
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
    struct text_client *client = &connection->client;
    if (connection->status == TEXT_NEEDS_INPUT && !receive(connection))
        return false;
    uint64_t finished = client->finished;
    connection->status = text_run(client);
    if (client->finished != finished)
        connection->stalled_seconds = 0;
    return true;
}

static bool take_turn(struct connection *connection)
{
    const struct buf *output = &connection->client.output;
    if (output->size == 0 && !answer(connection))
        return false;
    if (output->size > 0 && !transmit(connection))
        return false;
    return output->size > 0 || connection->status != TEXT_CLOSE;
}

static void on_ready(int fd, short events, void *context);

/* A paused client waits to write even with nothing to send: that is its place in the queue for another turn. */
static bool await_next_turn(struct connection *connection)
{
    short wanted = connection->client.output.size > 0 || connection->status == TEXT_PAUSED ? EV_WRITE : EV_READ;
    if (wanted == connection->awaited)
        return true;
    if (connection->event)
        event_free(connection->event);
    connection->awaited = wanted;
    connection->event = event_new(connection->owner->base, connection->fd, wanted | EV_PERSIST, on_ready, connection);
    return connection->event && event_add(connection->event, NULL) == 0;
}

static void on_ready(int fd, short events, void *context)
{
    (void)fd;
    (void)events;
    struct connection *connection = context;
    struct connections *owner = connection->owner;
    borrow(&connection->client.input, &owner->spare_input);
    borrow(&connection->client.output, &owner->spare_output);
    bool open = take_turn(connection);
    give_back(&connection->client.input, &owner->spare_input);
    give_back(&connection->client.output, &owner->spare_output);
    if (!open || !await_next_turn(connection))
        close_connection(connection);
}

void connections_add(struct connections *connections, int fd)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->owner = connections;
    connection->fd = fd;
    connection->client.service = &connections->service;
    connection->status = TEXT_NEEDS_INPUT;
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connections->service.connections++;
    connections->service.counters.total_connections++;
    if (!await_next_turn(connection))
        close_connection(connection);
}

static size_t memory_held(const struct connection *connection)
{
    return connection->client.input.capacity + connection->client.output.capacity;
}

void connections_shed_stalled(struct connections *connections)
{
    size_t total = 0;
    struct connection *connection, *next;
    for (connection = LIST_FIRST(&connections->all); connection; connection = LIST_NEXT(connection, link)) {
        total += memory_held(connection);
        connection->stalled_seconds = memory_held(connection) ? connection->stalled_seconds + 1 : 0;
    }
    for (connection = LIST_FIRST(&connections->all); connection && total > BUFFER_BUDGET; connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->stalled_seconds > STALLED_SECONDS) {
            total -= memory_held(connection);
            connections->service.counters.stalled_connections++;
            close_connection(connection);
        }
    }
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
