/*
 * Does the waiting for one cache server, on its own thread: resolves its name, connects, and asks it every second
 * whether it is still the same server with the same contents.
 */
#pragma once

#include "cache/memcached.h"

struct monitor_news {
    bool reachable;
    struct error problem; /* if not */
    struct memcached_facts facts;
    int fd; /* a connection that has just answered, which the taker now owns; or -1 */
};

struct monitor;

/* Starts by wanting a connection. `bell` is rung when there is news. */
struct monitor *monitor_start(const struct address *address, int bell);
void monitor_stop(struct monitor *monitor);

void monitor_want_connection(struct monitor *monitor);
/* Returns false if there is none since the last call. */
bool monitor_take_news(struct monitor *monitor, struct monitor_news *news);
