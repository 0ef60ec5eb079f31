/*
 * Moves bytes between sockets and the protocols. A connection's turn is at most one read, one batch of replies and one
 * write, so none can hold up the others. It is not read while replies wait, so a slow reader slows only itself.
 *
 * A connection that budget.h allows no more memory still does whatever leaves little behind: small requests, a large
 * one once all of it is in the socket, and replies that the socket has room for. Only for anything else does it queue.
 */
#pragma once

#include "store/budget.h"
#include "store/service.h"

struct event_base;

/* One thread's connections. Starts zeroed but for its first four members. */
struct connections {
    struct event_base *base;
    struct service service;
    struct budget *budget;
    int wakeup;                           /* is signalled when the budget admits one of them */
    LIST_HEAD(, connection) all, waiting; /* the second, for fills or for memory */
    struct buf spare_input, spare_output;
};

/* Takes over a non-blocking socket, which the caller has counted among the service's connections. */
void connections_add(struct connections *connections, int fd);

/* Call when fills are done, or `wakeup` is signalled. */
void connections_resume(struct connections *connections);

/*
 * Call once a second. While others queue for memory, it closes connections that have held much of it for several calls
 * without finishing a request or a reply.
 */
void connections_shed_stalled(struct connections *connections);

/* Closes them all and frees the buffers. */
void connections_close(struct connections *connections);
