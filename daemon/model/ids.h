/* The indexes of rules and of routes. Each has a type of its own, so that the compiler refuses one for the other. */
#pragma once

#include <stdint.h>

/* A rule's place in `struct rules`. */
struct rule_id {
    uint32_t index;
};

/* A route is one rule's keys on one cache server. The core numbers them. */
struct route_id {
    uint32_t index;
};
