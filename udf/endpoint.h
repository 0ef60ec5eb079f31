/* A server as a list names it: host[:port[:weight]], [IPv6][:port[:weight]] or /socket. */
#pragma once

#include "text.h"

enum { MAX_ENDPOINTS = 100 }; /* with more on a ring, libmemcached aborts the process */

struct endpoint {
    char host[256];
    uint32_t port; /* 0 for a socket */
    uint32_t weight;
};

/* Takes the next item off a comma-separated list, which has none left once it is NULL. False if it is malformed. */
bool endpoint_next(struct text *list, struct endpoint *endpoint);
/* Names are not resolved, but localhost is 127.0.0.1. */
bool endpoint_same(const struct endpoint *a, const struct endpoint *b);
