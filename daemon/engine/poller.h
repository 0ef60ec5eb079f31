/* The one place where the engine's thread sleeps. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

struct poller;

enum {
    READY_STREAM = 1,
    READY_CACHES = 2,
    READY_WAKEUP = 4,
    READY_SIGNAL = 8,
};

/* What to wake up for, beside the wakeup and the signals. */
struct poll_request {
    int stream; /* a socket to read, or -1 */
    const struct pollfd *cache_sockets;
    size_t cache_socket_count;
    int64_t timeout_ms; /* with 0 or less, it only looks */
};

struct poller *poller_new(int wakeup, int signals);
void poller_free(struct poller *poller);

/* Returns the READY_ flags of what is ready; 0 after the timeout. */
unsigned poller_wait(struct poller *poller, const struct poll_request *request);
