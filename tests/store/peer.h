/* A client of a small store, without a socket. */
#pragma once

#include "store/client.h"
#include "store/fixture.h"

struct peer {
    struct service_group group;
    struct service service;
    struct store_client client;
    struct buf request, replies;
    bool closed;
};

static inline int make_peer(void **state)
{
    struct peer *peer = *state = xcalloc(1, sizeof *peer);
    peer->service.store = store_new(STORE_MIN_MEMORY);
    service_join(&peer->service, &peer->group);
    peer->client.service = &peer->service;
    return 0;
}

static inline int free_peer(void **state)
{
    struct peer *peer = *state;
    store_free(peer->service.store);
    buf_free(&peer->service.scratch);
    buf_free(&peer->client.input);
    buf_free(&peer->client.output);
    buf_free(&peer->request);
    buf_free(&peer->replies);
    free(peer);
    return 0;
}

/* Adds the answer to `replies`, and returns the most output that waited at one time. */
static inline size_t feed(struct peer *peer, struct slice bytes)
{
    size_t most = 0;
    buf_add_slice(&peer->client.input, bytes);
    enum client_status status;
    size_t sent;
    do {
        status = store_client_run(&peer->client);
        sent = peer->client.output.size;
        most = sent > most ? sent : most;
        buf_add_slice(&peer->replies, buf_slice(&peer->client.output));
        buf_reset(&peer->client.output);
    } while (status == CLIENT_PAUSED || (status == CLIENT_NEEDS_ROOM && sent > 0));
    peer->closed = status == CLIENT_CLOSE;
    return most;
}

static inline const char *ask(struct peer *peer, const char *request)
{
    buf_reset(&peer->replies);
    feed(peer, slice_of(request));
    return buf_text(&peer->replies);
}

static inline unsigned occurrences(struct buf *text, const char *part)
{
    unsigned count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += slice_starts(slice_after(buf_slice(text), i), slice_of(part));
    return count;
}

#define WITH_PEER(test) cmocka_unit_test_setup_teardown(test, make_peer, free_peer)
