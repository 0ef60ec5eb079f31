/*
 * The plugin's one shared state: the servers that the administrator allows, the pool in use among them, and the
 * behaviours. It is set up on first use, and lasts as long as the process. Safe from any thread.
 *
 * Whatever returns NULL or false has noted a failure.
 */
#pragma once

#include "behaviors.h"
#include "server.h"

/* Takes the next item off a list, and finds it among the allowed. `endpoint` gets it as it was written. */
struct server *pool_next_allowed(struct text *list, struct endpoint *endpoint);
/* Replaces the pool, or leaves it alone. */
bool pool_set_servers(struct text list);
size_t pool_server_count(void);
/* The server that holds a key, or the keys of a master key. */
struct server *pool_place(struct text key);

bool pool_set_behavior(struct text name, struct text value);
bool pool_print_behavior(struct text name, FILE *out);
unsigned pool_timeout_ms(void);
