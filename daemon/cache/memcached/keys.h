/*
 * The key under which the application's client stores an item.
 *
 * Most clients store a key as it is, and refuse one that is over 250 bytes. Dalli instead cuts a key of over 250
 * characters short and appends its MD5. The engine knows a key as its rule makes it; only the drivers and the listings
 * see the shortened form.
 */
#pragma once

#include "config/config.h"
#include "memcached_key.h"

/* Whether the client can store some keys that have a space or a control character. */
bool client_has_binary_keys(const struct cache_config *config);
/* Whether the client can store the key. Here and below, a key has no prefix. */
bool client_takes_key(const struct cache_config *config, struct slice key);
/* What a key that the client takes is not, as the end of a sentence. */
const char *client_key_limits(const struct cache_config *config);

struct slice client_shorten_key(const struct cache_config *config, struct slice key, char room[MEMCACHED_LONGEST_KEY]);

/* What follows the prefix on the server: the key itself, or its shortened form in `room`. Empty if it has no form. */
static inline struct slice client_stored_key(const struct cache_config *config, struct slice key,
                                             char room[MEMCACHED_LONGEST_KEY])
{
    return config->prefix.size + key.size <= MEMCACHED_LONGEST_KEY ? key : client_shorten_key(config, key, room);
}

/* Whether the server can be told of this key, which the client takes, only in the binary protocol. */
bool client_key_is_binary(const struct cache_config *config, struct slice key);
/* Whether a listed key is a shortened one. If so, `head` gets what is left of the original. */
bool client_key_is_shortened(const struct cache_config *config, struct slice listed, struct slice *head);
