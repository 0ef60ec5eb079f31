/* "Did you mean": feed every valid name to nearest_offer(), then read `best`. */
#pragma once

#include <stddef.h>

struct nearest {
    const char *wanted;
    const char *best; /* NULL while no name is close */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *name);
