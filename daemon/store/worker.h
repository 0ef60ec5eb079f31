/* One of the threads that serve a store's clients. A connection stays with its worker until it is closed. */
#pragma once

#include "base/thread.h"
#include "store/connection.h"

/* Starts zeroed, but for the `service` and `budget` of its connections. */
struct store_worker {
    struct thread thread;
    int fills_wakeup;
    struct connections connections; /* these belong to the thread */

    /* Under the thread's lock: sockets that it has yet to take over. */
    int *arrivals;
    size_t arrival_count;
};

void store_worker_start(struct store_worker *worker);
/* Gives it a non-blocking socket, from another thread. */
void store_worker_add(struct store_worker *worker, int fd);
/* Closes its connections, and joins the thread. Other workers may go on reading its service. */
void store_worker_stop(struct store_worker *worker);
