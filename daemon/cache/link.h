/* A blocking connection to a cache server, for the threads that may wait. */
#pragma once

#include "base/buf.h"
#include "cache/channel.h"

struct link {
    const struct cache_setup *setup;
    struct address address;
    struct channel channel;
    int timeout_ms;
    bool hung_up; /* the last failure was that the server closed the connection */
    struct buf input;
    size_t consumed;
    uint64_t received; /* bytes, since it was opened */
};

#define LINK_CLOSED ((struct link){.channel = {.fd = -1}})

/* Close the link even if this fails. */
bool link_open(struct link *link, const struct cache_setup *setup, const struct address *address, struct error *error);
void link_close(struct link *link);

bool link_write(struct link *link, struct slice bytes, struct error *error);

/* What these read is valid until the next read. A line comes without its ending, and is followed by a NUL. */
bool link_read_line(struct link *link, struct slice *line, struct error *error);
bool link_read(struct link *link, size_t size, struct slice *bytes, struct error *error);
/* For a reader with a parser of its own, which adds to `consumed`. Reading more may add no bytes. */
struct slice link_unread(const struct link *link);
bool link_read_more(struct link *link, struct error *error);

/* Fails with: ADDRESS answered "ANSWER" to WHAT */
bool link_unexpected(const struct link *link, const char *what, struct slice answer, struct error *error);
