/* One purge, as an HTTP/1.1 request on a connection that is kept alive. */
#pragma once

#include "cache/link.h"

struct response {
    unsigned status;
    int64_t retry_after_ms; /* or 0 */
};

void request_format(struct buf *out, const struct cache_config *config, const struct address *server, struct slice key);
/* Sends the request on an open link, and reads the whole response. Closes the link if it cannot be used again. */
bool request_exchange(struct link *link, struct slice request, struct response *response, struct error *error);
