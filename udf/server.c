#include "server.h"

#include <stdlib.h>
#include <time.h>

#include "failures.h"

enum { PROBE_PAUSE_MS = 100, REFUSAL_MS = 20, SURELY_OPEN_MS = 20 };

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void server_init(struct server *server, const struct endpoint *endpoint)
{
    *server = (struct server){.endpoint = *endpoint};
    pthread_mutex_init(&server->lock, NULL);
}

/* With a timeout, libmemcached would wait for the server to close too. */
static void discard(memcached_st *client)
{
    if (!client)
        return;
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, 0);
    memcached_free(client);
}

/* It connects when first used. */
static memcached_st *new_client(const struct endpoint *endpoint)
{
    memcached_st *client = memcached_create(NULL);
    if (!client)
        return NULL;
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_TCP_NODELAY, endpoint->port != 0);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
    if (memcached_success(endpoint->port ? memcached_server_add(client, endpoint->host, (in_port_t)endpoint->port)
                                         : memcached_server_add_unix_socket(client, endpoint->host)))
        return client;
    discard(client);
    return NULL;
}

static struct idle_client take_idle(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    struct idle_client idle = server->idle_count ? server->idle[--server->idle_count] : (struct idle_client){0};
    pthread_mutex_unlock(&server->lock);
    return idle;
}

static void keep(struct server *server, memcached_st *client)
{
    pthread_mutex_lock(&server->lock);
    bool fits = server->idle_count < MAX_IDLE;
    if (fits)
        server->idle[server->idle_count++] = (struct idle_client){client, now_ms()};
    pthread_mutex_unlock(&server->lock);
    if (!fits)
        discard(client);
}

static enum outcome judge(memcached_return_t result)
{
    switch (result) {
    case MEMCACHED_SUCCESS:
        return OUTCOME_DONE;
    case MEMCACHED_NOTFOUND:
    case MEMCACHED_NOTSTORED:
    case MEMCACHED_DATA_EXISTS:
        return OUTCOME_MISSED;
    case MEMCACHED_E2BIG:
    case MEMCACHED_CLIENT_ERROR:
    case MEMCACHED_SERVER_ERROR:
    case MEMCACHED_SERVER_MEMORY_ALLOCATION_FAILURE:
        return OUTCOME_REFUSED;
    default:
        return OUTCOME_FAILED;
    }
}

/* libmemcached calls it a miss when the connection fails during a get. A client that has had one is never kept. */
static memcached_return_t unmask(const memcached_st *client, memcached_return_t result)
{
    return result == MEMCACHED_NOTFOUND && memcached_server_get_last_disconnect(client) ? MEMCACHED_CONNECTION_FAILURE
                                                                                        : result;
}

struct attempt {
    memcached_return_t result;
    bool stalled; /* it failed, and not at once */
};

/* Takes over the client. After anything but a plain answer, a connection may be out of step, and is dropped. */
static struct attempt attempt(struct server *server, memcached_st *client, unsigned timeout_ms, exchange_fn *exchange,
                              void *context)
{
    if (!client)
        return (struct attempt){.result = MEMCACHED_MEMORY_ALLOCATION_FAILURE};
    int64_t began_ms = now_ms();
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_CONNECT_TIMEOUT, timeout_ms);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, timeout_ms);
    memcached_return_t result = unmask(client, exchange(client, context));
    if (judge(result) <= OUTCOME_MISSED)
        keep(server, client);
    else
        discard(client);
    return (struct attempt){result, judge(result) == OUTCOME_FAILED && now_ms() - began_ms >= timeout_ms / 2};
}

static memcached_return_t ask_anything(memcached_st *client, void *context)
{
    memcached_return_t result;
    (void)context;
    free(memcached_get(client, "stoker:probe", strlen("stoker:probe"), &(size_t){0}, &(uint32_t){0}, &result));
    return result;
}

/* A server that refuses connections keeps no caller waiting, so that ends the shunning too. */
static void *await_answer(void *context)
{
    struct server *server = context;
    while (attempt(server, new_client(&server->endpoint), server->timeout_ms, ask_anything, NULL).stalled)
        nanosleep(&(struct timespec){.tv_nsec = PROBE_PAUSE_MS * 1000000L}, NULL);
    server->shunned = false;
    return NULL;
}

static void drop_idle(struct server *server)
{
    for (memcached_st *client; (client = take_idle(server).client);)
        discard(client);
}

static void shun(struct server *server, unsigned timeout_ms)
{
    pthread_t thread;
    if (atomic_exchange(&server->shunned, true))
        return;
    drop_idle(server); /* each might be half open, and cost a timeout of its own */
    server->timeout_ms = timeout_ms;
    if (pthread_create(&thread, NULL, await_answer, server) == 0)
        pthread_detach(thread);
    else
        server->shunned = false;
}

struct careful {
    exchange_fn *exchange;
    void *context;
    bool checks, sent;
};

/* With `checks`, first finds out whether the server has closed the connection. */
static memcached_return_t exchange_carefully(memcached_st *client, void *context)
{
    struct careful *careful = context;
    memcached_return_t result = careful->checks ? unmask(client, ask_anything(client, NULL)) : MEMCACHED_SUCCESS;
    careful->sent = judge(result) != OUTCOME_FAILED;
    return careful->sent ? careful->exchange(client, careful->context) : result;
}

enum outcome server_call(struct server *server, unsigned timeout_ms, bool repeatable, exchange_fn *exchange,
                         void *context)
{
    const struct endpoint *endpoint = &server->endpoint;
    int64_t began_ms = now_ms();
    if (server->shunned || began_ms < server->refuses_until_ms) {
        failure("%s:%u does not answer, and is left out until it does", endpoint->host, endpoint->port);
        return OUTCOME_FAILED;
    }
    struct idle_client idle = take_idle(server);
    struct careful careful = {exchange, context, .checks = !repeatable && began_ms > idle.since_ms + SURELY_OPEN_MS};
    struct attempt made = attempt(server, idle.client, timeout_ms, exchange_carefully, &careful);
    if (judge(made.result) == OUTCOME_FAILED && !made.stalled && (repeatable || !careful.sent)) {
        made = attempt(server, new_client(endpoint), timeout_ms, exchange, context);
        if (judge(made.result) == OUTCOME_FAILED)
            server->refuses_until_ms = now_ms() + REFUSAL_MS;
    }
    if (made.stalled)
        shun(server, timeout_ms);
    if (judge(made.result) > OUTCOME_MISSED)
        failure("%s:%u: %s", endpoint->host, endpoint->port, memcached_strerror(NULL, made.result));
    return judge(made.result);
}
