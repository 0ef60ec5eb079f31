/*
 * The server's packets, straight from a connection's socket. Connector/C reads 16 KB at a time and copies each packet;
 * on a backlog, large reads and no copy take much less CPU.
 */
#pragma once

#include "base/buf.h"
#include "source/sql.h"

struct packets {
    int fd;
    struct sql *sql; /* whose socket it is */
    struct buf input;
    size_t consumed;
    struct buf joined; /* a packet of several frames */
    size_t joining;    /* the size of its frames so far, or 0 once it is complete */
};

enum packet_result { PACKET_READY, PACKET_WOULD_BLOCK, PACKET_FAILED };

/*
 * Gives the next packet, which is valid until the next call, and never waits. Of one that holds an event over
 * EVENT_MAX_SIZE, only the start is given.
 */
enum packet_result packets_next(struct packets *packets, struct slice *packet, struct error *error);
/* Takes over reading from a connection that has no unread answers. Commands that get none may still be sent. */
struct packets packets_over(struct sql *sql);
void packets_free(struct packets *packets);
