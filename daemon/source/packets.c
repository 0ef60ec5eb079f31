#include "source/packets.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cursor.h"
#include "base/wait.h"
#include "binlog/event.h"
#include "source/tls.h"

/* A frame is size(3) sequence(1) and that many bytes. A full one is continued by the next. */
enum { HEADER_SIZE = 4, FULL_FRAME = 0xFFFFFF, READ_SIZE = 256 << 10 };
enum { MAX_PACKET = EVENT_MAX_SIZE + 16 }; /* an event has a few bytes before it */

static ssize_t receive_some(struct packets *packets, char *room, size_t size)
{
    struct sql *sql = packets->sql;
    if (sql && mysql_get_socket(sql->mysql) != packets->fd) /* Connector/C closes it when a command fails */
        return 0;
    return sql && sql->login.tls.enabled ? tls_receive(sql, room, size) : recv(packets->fd, room, size, 0);
}

static bool receive(struct packets *packets, size_t size, struct error *error)
{
    struct buf *input = &packets->input;
    buf_consume(input, packets->consumed);
    packets->consumed = 0;
    while (input->size < size) {
        size_t room = (size > READ_SIZE ? size : READ_SIZE) - input->size;
        ssize_t got = receive_some(packets, buf_reserve(input, room), room);
        if (got > 0)
            input->size += (size_t)got;
        else if (got == 0 || errno != EAGAIN)
            return FAIL(error, "%s", got == 0 ? "the server closed the connection" : strerror(errno));
        else if (!wait_fd(packets->fd, POLLIN, packets->timeout_ms))
            return FAIL(error, "the server has been silent for %d s", packets->timeout_ms / 1000);
    }
    return true;
}

static bool take(struct packets *packets, size_t size, struct slice *bytes, struct error *error)
{
    if (packets->input.size - packets->consumed < size && !receive(packets, size, error))
        return false;
    *bytes = (struct slice){packets->input.data + packets->consumed, size};
    packets->consumed += size;
    return true;
}

static bool next_frame(struct packets *packets, struct slice *frame, struct error *error)
{
    if (!take(packets, HEADER_SIZE, frame, error))
        return false;
    struct cursor header = cursor_over(*frame);
    return take(packets, cursor_le(&header, 3), frame, error);
}

/* `packet` comes in as the first of several frames. */
static bool join_frames(struct packets *packets, struct slice *packet, struct error *error)
{
    struct buf *joined = &packets->joined;
    for (size_t total = packet->size;; total += packet->size) {
        if (total <= MAX_PACKET)
            buf_add_slice(joined, *packet);
        if (packet->size < FULL_FRAME)
            break;
        if (!next_frame(packets, packet, error))
            return false;
    }
    *packet = buf_slice(joined);
    return true;
}

bool packets_next(struct packets *packets, struct slice *packet, struct error *error)
{
    if (packets->joined.size > 0)
        buf_free(&packets->joined);
    return next_frame(packets, packet, error) && (packet->size < FULL_FRAME || join_frames(packets, packet, error));
}

struct packets packets_over(struct sql *sql, unsigned timeout_s)
{
    if (sql->login.tls.enabled)
        tls_take_over_reads(sql, READ_SIZE);
    return (struct packets){mysql_get_socket(sql->mysql), .timeout_ms = (int)timeout_s * 1000, .sql = sql};
}

void packets_free(struct packets *packets)
{
    buf_free(&packets->input);
    buf_free(&packets->joined);
}
