/* What `stats` reports, in either protocol. */
#pragma once

#include "store/service.h"

struct stats_sink {
    void (*add)(void *context, const char *name, const char *value);
    void *context;
};

/* The empty topic is the general one. Returns false for one that is unknown. */
bool stats_list(const struct service *service, struct slice topic, const struct stats_sink *sink);

void stats_reset(struct service *service);
