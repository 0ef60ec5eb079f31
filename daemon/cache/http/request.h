/* One purge at a time, as a libcurl transfer that speaks HTTP/1.1. */
#pragma once

#include <curl/curl.h>

#include "cache/setup.h"

struct request {
    struct cache_server server;
    CURL *easy;
    struct curl_slist *headers, *connect_to;
    struct buf text;
};

struct response {
    long status;            /* 0 if the server gave no whole answer */
    int64_t retry_after_ms; /* or 0 */
};

void request_init(struct request *request, struct cache_server server);
void request_free(struct request *request);
void request_set_key(struct request *request, struct slice key);
/* `peer` is the server's numeric address, so that libcurl never has to resolve a name. */
void request_set_peer(struct request *request, const char *peer);
/* For a transfer that has ended with `result`. Returns true if the key is purged. */
bool request_conclude(const struct request *request, CURLcode result, struct response *response, struct error *error);
