/* Listing and fetching a memcached server's keys. */
#pragma once

#include "cache/browse.h"
#include "cache/link.h"

bool memcached_list_keys(struct link *link, const struct lister *lister, struct error *error);
bool memcached_fetch_keys(struct link *link, const struct fetch *fetch, struct error *error);
