/* libmemcached's behaviours by name, and what each may do here. Names ignore case, and their prefixes are optional. */
#pragma once

#include <libmemcached/memcached.h>
#include <stdio.h>

#include "text.h"

enum behavior_role {
    BEHAVIOR_PLACES,  /* decides which server has a key */
    BEHAVIOR_TIMES,   /* is the timeout, in milliseconds */
    BEHAVIOR_IDLE,    /* is remembered and has no effect: each call always waits for its answer, over TCP, in text */
    BEHAVIOR_REFUSED, /* would put keys elsewhere, in a way that the plugin does not follow; it can only be 0 */
};

struct behavior {
    const char *name;
    memcached_behavior_t id;
    enum behavior_role role;
};

/* These note a failure when they return NULL or false. */
const struct behavior *behavior_find(struct text name);
bool behavior_parse(const struct behavior *behavior, struct text text, uint32_t *value);

/* A hash or a distribution is printed by name. */
void behavior_print(const struct behavior *behavior, uint64_t value, FILE *out);
/* A name a line. */
void behaviors_list(FILE *out);
void behaviors_list_values(memcached_behavior_t id, FILE *out);
