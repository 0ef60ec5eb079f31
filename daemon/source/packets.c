#include "source/packets.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/cursor.h"
#include "binlog/event.h"
#include "source/tls.h"

/* A frame is size(3) sequence(1) and that many bytes. A full one is continued by the next. */
enum { HEADER_SIZE = 4, FULL_FRAME = 0xFFFFFF, READ_SIZE = 256 << 10 };
enum { MAX_PACKET = EVENT_MAX_SIZE + 16 }; /* an event has a few bytes before it */

static ssize_t receive_some(struct packets *packets, char *room, size_t size)
{
    struct sql *sql = packets->sql;
    if (mysql_get_socket(sql->mysql) != packets->fd) /* Connector/C closes it when a command fails */
        return 0;
    return sql->login.tls.enabled ? tls_receive(sql, room, size) : recv(packets->fd, room, size, 0);
}

/* It reports that it would block only when a read has said so, and so never while TLS holds bytes. */
static enum packet_result receive(struct packets *packets, size_t size, struct error *error)
{
    struct buf *input = &packets->input;
    if (packets->consumed > 0)
        buf_consume(input, packets->consumed);
    packets->consumed = 0;
    while (input->size < size) {
        size_t room = (size > READ_SIZE ? size : READ_SIZE) - input->size;
        ssize_t got = receive_some(packets, buf_reserve(input, room), room);
        if (got < 0 && errno == EAGAIN)
            return PACKET_WOULD_BLOCK;
        if (got <= 0) {
            error_set(error, ERROR_TRANSIENT, "%s", got == 0 ? "the server closed the connection" : strerror(errno));
            return PACKET_FAILED;
        }
        input->size += (size_t)got;
    }
    return PACKET_READY;
}

static enum packet_result need(struct packets *packets, size_t size, struct error *error)
{
    return packets->input.size - packets->consumed >= size ? PACKET_READY : receive(packets, size, error);
}

/* Consumes a frame only once all of it is there. */
static enum packet_result next_frame(struct packets *packets, struct slice *frame, struct error *error)
{
    enum packet_result result = need(packets, HEADER_SIZE, error);
    if (result != PACKET_READY)
        return result;
    struct cursor header = cursor_over((struct slice){packets->input.data + packets->consumed, HEADER_SIZE});
    size_t size = cursor_le(&header, 3);
    if ((result = need(packets, HEADER_SIZE + size, error)) != PACKET_READY)
        return result;
    *frame = (struct slice){packets->input.data + packets->consumed + HEADER_SIZE, size};
    packets->consumed += HEADER_SIZE + size;
    return PACKET_READY;
}

enum packet_result packets_next(struct packets *packets, struct slice *packet, struct error *error)
{
    if (packets->joined.size > 0 && packets->joining == 0)
        buf_free(&packets->joined);
    do {
        enum packet_result result = next_frame(packets, packet, error);
        if (result != PACKET_READY || (packets->joining == 0 && packet->size < FULL_FRAME))
            return result;
        if ((packets->joining += packet->size) <= MAX_PACKET)
            buf_add_slice(&packets->joined, *packet);
    } while (packet->size == FULL_FRAME);
    packets->joining = 0;
    *packet = buf_slice(&packets->joined);
    return PACKET_READY;
}

struct packets packets_over(struct sql *sql)
{
    if (sql->login.tls.enabled)
        tls_take_over_reads(sql, READ_SIZE);
    return (struct packets){mysql_get_socket(sql->mysql), .sql = sql};
}

void packets_free(struct packets *packets)
{
    buf_free(&packets->input);
    buf_free(&packets->joined);
}
