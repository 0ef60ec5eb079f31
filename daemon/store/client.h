/*
 * One client's requests, with no I/O: bytes in `input` become bytes in `output`. Its first byte picks the protocol.
 *
 * A request stays in `input` until it is finished. A command that lacks its value, or has filled the output, returns
 * and is run again from its start, with its progress kept here. So a client's memory is bounded by one request and
 * about one value, however much it asks for and however slowly it reads.
 */
#pragma once

#include "store/misses.h"
#include "store/prefetch.h"
#include "store/service.h"

enum { CLIENT_OUTPUT_BATCH = 64 << 10 }; /* no more is added to an output of this size */

enum client_status {
    CLIENT_READY,       /* a request is finished; only commands return this */
    CLIENT_NEEDS_INPUT, /* run again when more has arrived */
    CLIENT_PAUSED,      /* send the output, then run again */
    CLIENT_NEEDS_ROOM,  /* the same, but `output_limit` was in the way */
    CLIENT_WAITING,     /* send the output, and run again when the misses are done */
    CLIENT_CLOSE,       /* send the output, then hang up */
};

struct store_protocol {
    /* Runs the first request of `input`, which is not empty, and takes it off if it finishes. */
    enum client_status (*run_request)(struct store_client *client, struct slice *input);
    /* Adds what look like the keys of these requests, the last of which may be cut short. A wrong guess does no harm.
     */
    void (*guess_keys)(struct slice requests, struct prefetch *prefetch);
};

/* Starts zeroed but for `service`. The owner frees both buffers, and clears the misses. */
struct store_client {
    struct service *service;
    struct buf input, output;
    size_t output_limit; /* the owner's, or 0 for none; only a reply's few lines may go beyond it */
    size_t missing;      /* with CLIENT_NEEDS_INPUT: the bytes that would finish the request, or 0 if not known */
    uint64_t finished;   /* requests so far */
    bool uncounted;      /* it is the daemon's own, so its reads are not in the hit rate, and read nothing through */
    struct misses misses;

    const struct store_protocol *protocol; /* NULL until the first byte */
    size_t to_discard;                     /* what is still to come of a value that was refused */
    size_t keys_left;                      /* in a paused get: the bytes of its line that it has not answered */
    struct store_cursor cursor;            /* in a paused dump */
    uint64_t dumped;                       /* items, likewise */
};

/* Answers as many requests as it can, and removes them from the input. */
enum client_status store_client_run(struct store_client *client);

/* A command asks this before it changes anything, so that it can return CLIENT_NEEDS_ROOM and be run again. */
static inline bool client_has_room(const struct store_client *client, size_t size)
{
    return !client->output_limit || client->output.size + size <= client->output_limit;
}

/* Whether `size` bytes of a request are among those that have `arrived`. Notes how many are missing. */
static inline bool client_has_input(struct store_client *client, struct slice arrived, size_t size)
{
    client->missing = size > arrived.size ? size - arrived.size : 0;
    return client->missing == 0;
}
