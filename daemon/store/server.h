/* Serves a store to applications. One thread accepts each client, and gives it to the worker that has the fewest. */
#pragma once

#include "base/net.h"
#include "store/fills.h"

struct store_server;

/*
 * Returns NULL if the address cannot be listened on. The store and its fills must outlive the server. `threads` is the
 * number of workers, up to STORE_MAX_THREADS; 0 gives memcached's four, or one for each core if there are fewer.
 */
struct store_server *store_server_start(struct store *store, struct fills *fills, const struct address *listen,
                                        unsigned threads, struct error *error);

/* Closes every connection, joins the threads and frees the server. */
void store_server_stop(struct store_server *server);

/* The port that it listens on: the system's choice, if the address gave 0. */
unsigned store_server_port(const struct store_server *server);
