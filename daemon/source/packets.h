/*
 * The server's packets, straight from a connection's socket. Connector/C reads 16 KB at a time and copies each packet;
 * on a backlog, large reads and no copy take much less CPU.
 */
#pragma once

#include "base/buf.h"
#include "source/sql.h"

/* Set `fd` and `timeout_ms`, and zero the rest. */
struct packets {
    int fd, timeout_ms;
    struct sql *sql; /* whose socket it is, or NULL */
    struct buf input;
    size_t consumed;
    struct buf joined; /* a packet of several frames */
};

/* Waits, through wait_fd(), for the next packet, which is valid until the next call. Of one that holds an event over
 * EVENT_MAX_SIZE, only the start is given. */
bool packets_next(struct packets *packets, struct slice *packet, struct error *error);
/* Takes over the reading side of a connection whose answers have all been read. Commands that get no answer may still
 * be sent on it, between calls or from the waiter. */
struct packets packets_over(struct sql *sql, unsigned timeout_s);
void packets_free(struct packets *packets);
