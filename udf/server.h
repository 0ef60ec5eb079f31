/*
 * One allowed cache server: its idle connections, and whether it is worth waiting for. Safe from any thread.
 *
 * A trigger's calls cannot be told to belong to one statement. So after one slow failure every call fails at once,
 * and only a background thread waits for the server, until it answers again.
 */
#pragma once

#include <libmemcached/memcached.h>
#include <pthread.h>
#include <stdatomic.h>

#include "endpoint.h"

enum { MAX_IDLE = 256 };

struct idle_client {
    memcached_st *client;
    int64_t since_ms;
};

struct server {
    struct endpoint endpoint;
    atomic_bool shunned;
    atomic_uint timeout_ms;           /* of the call that shunned it */
    _Atomic int64_t refuses_until_ms; /* after a quick failure, so that not every row pays for a connect */
    pthread_mutex_t lock;
    struct idle_client idle[MAX_IDLE];
    size_t idle_count;
};

void server_init(struct server *server, const struct endpoint *endpoint);

/* One request and its reply, on a client of this server alone. */
typedef memcached_return_t exchange_fn(memcached_st *client, void *context);

enum outcome {
    OUTCOME_DONE,
    OUTCOME_MISSED,  /* no such key, or its condition did not hold */
    OUTCOME_REFUSED, /* the server would not, as with too large a value; a failure has been noted */
    OUTCOME_FAILED,  /* no answer; likewise */
};
/* A `repeatable` exchange is run again if a pooled connection fails under it. Any other is sent at most once. */
enum outcome server_call(struct server *server, unsigned timeout_ms, bool repeatable, exchange_fn *exchange,
                         void *context);
