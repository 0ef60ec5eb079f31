/* A blocking connection to a cache server, for the threads that may wait. */
#pragma once

#include "base/buf.h"
#include "base/net.h"

enum { LINK_TIMEOUT_MS = 3000 };

struct link {
    const struct address *address;
    int fd;
    struct buf input;
    size_t consumed;
};

/* Close the link even if this fails. */
bool link_open(struct link *link, const struct address *address, struct error *error);
void link_close(struct link *link);

bool link_write(struct link *link, struct slice bytes, struct error *error);

/* What these read is valid until the next read. A line comes without its ending, and is followed by a NUL. */
bool link_read_line(struct link *link, struct slice *line, struct error *error);
bool link_read(struct link *link, size_t size, struct slice *bytes, struct error *error);
