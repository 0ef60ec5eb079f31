/*
 * Does the waiting for one cache server, on its own thread: resolves its name, connects, and asks it every second
 * whether it is still the same server with the same contents.
 */
#pragma once

#include "cache/protocol.h"

struct monitor_event {
    bool reachable;
    struct error problem; /* if not */
    struct server_info info;
    struct channel channel; /* one that has just answered, which the taker now owns; or a closed one */
};

struct monitor;

/* Starts by wanting a connection. `wakeup` is signalled when there is an event. */
struct monitor *monitor_start(const struct cache_setup *setup, const struct protocol *protocol,
                              const struct address *address, int wakeup);
void monitor_stop(struct monitor *monitor);

void monitor_want_connection(struct monitor *monitor);
/* Returns false if there is none since the last call. */
bool monitor_take_event(struct monitor *monitor, struct monitor_event *event);
