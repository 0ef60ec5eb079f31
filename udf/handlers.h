/* What the functions do. functions.h gives each its name and arguments. */
#pragma once

#include "call.h"

/* items.c */
enum { STORE_SET, STORE_ADD, STORE_REPLACE, STORE_APPEND, STORE_PREPEND, STORE_CAS };
enum { FETCH_VALUE, FETCH_CAS };
enum { COUNT_UP, COUNT_DOWN };
handler_fn handle_store, handle_delete, handle_fetch, handle_count;

/* control.c */
enum { LIST_BEHAVIORS, LIST_HASHES, LIST_DISTRIBUTIONS };
enum { VERSION_OF_PLUGIN, VERSION_OF_LIBRARY };
handler_fn handle_servers_set, handle_server_count, handle_behavior_set, handle_behavior_get, handle_list,
    handle_version, handle_failures, handle_last_error;

/* stats.c */
handler_fn handle_stats, handle_stat_value, handle_stat_keys;
