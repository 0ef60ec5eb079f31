/*
 * memcached's classic text protocol, with no I/O: bytes in `input` become bytes in `output`.
 *
 * A request stays in `input` until it is finished. A command that lacks its data block, or has filled the output,
 * returns and is run again from its line, with its progress kept in the client. So a client's memory is bounded by one
 * request and about one value, however much it asks for and however slowly it reads.
 */
#pragma once

#include "store/service.h"

enum {
    TEXT_OUTPUT_BATCH = 64 << 10, /* no more is added to an output of this size */
    TEXT_MAX_LINE = 16 << 10,
    TEXT_MAX_GET_LINE = 1 << 20,
};

enum text_status {
    TEXT_READY,       /* a request is finished; only commands return this */
    TEXT_NEEDS_INPUT, /* run again when more has arrived */
    TEXT_PAUSED,      /* send the output, then run again */
    TEXT_CLOSE,       /* send the output, then hang up */
};

/* Starts zeroed but for `service`. The owner frees both buffers. */
struct text_client {
    struct service *service;
    struct buf input, output;
    uint64_t finished; /* requests so far */

    size_t to_discard;          /* what is still to come of a value that was too large */
    size_t keys_left;           /* in a paused get: the bytes of its line that it has not answered */
    struct store_cursor cursor; /* in a paused dump */
};

/* Answers as many requests as it can, and removes them from the input. */
enum text_status text_run(struct text_client *client);
