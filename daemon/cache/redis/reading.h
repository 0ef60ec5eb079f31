/* Listing and fetching a Redis server's keys. */
#pragma once

#include "cache/browse.h"
#include "cache/link.h"

bool redis_list_keys(struct link *link, const struct lister *lister, struct error *error);
bool redis_fetch_keys(struct link *link, const struct fetch *fetch, struct error *error);
