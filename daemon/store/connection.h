/*
 * Moves bytes between sockets and the protocol. A connection's turn is at most one read, one batch of replies and one
 * write, so none can hold up the others. It is not read while replies wait, so a slow reader slows only itself.
 */
#pragma once

#include <sys/queue.h>

#include "store/service.h"

struct event_base;

/* A server's connections. Starts zeroed but for `base` and `service`. */
struct connections {
    struct event_base *base;
    struct service service;
    LIST_HEAD(, connection) all;
    struct buf spare_input, spare_output; /* lent for a turn, so that idle connections hold no buffers */
};

/* Takes over a non-blocking socket. */
void connections_add(struct connections *connections, int fd);

/*
 * Call once a second. While all buffers together are over their budget, it closes connections that have held memory
 * for several calls without finishing a request or a reply.
 */
void connections_shed_stalled(struct connections *connections);

/* Closes them all and frees the buffers. */
void connections_close(struct connections *connections);
