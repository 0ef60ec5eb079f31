/* Lists some of a cache server's keys. They are spooled before they are used, so that the listing ends soon. */
#pragma once

#include "cache/browse.h"

struct listing {
    struct cache_server server;
    const char *spool_directory;
    /* Says whether to keep a key. It must be quick. */
    bool (*select)(void *context, struct slice key);
    /* Gets each kept key, and returns false, having set the error, to stop. */
    bool (*visit)(void *context, struct slice key);
    bool (*wants_members)(void *context, struct slice key, enum structure structure); /* may be NULL */
    void *context;
};

bool listing_run(const struct listing *listing, struct error *error);
