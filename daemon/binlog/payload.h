/* MySQL's compressed transactions: one event that holds the others. They are unpacked one at a time. */
#pragma once

#include <zstd.h>

#include "base/buf.h"
#include "base/error.h"

/* A zeroed struct has no events left. */
struct payload {
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    bool open, compressed;
    struct buf event;
};

/* `body` must stay valid until the last event has been taken. */
bool payload_open(struct payload *payload, struct slice body, struct error *error);

/* Sets `*event` to the next event, or the start of one that is too large, valid until the next call; or clears `open`
 * if there is none. */
bool payload_next(struct payload *payload, struct slice *event, struct error *error);

void payload_free(struct payload *payload);
