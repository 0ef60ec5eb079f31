/* Where a group of options stands in the config file. */
#pragma once

#include <string.h>

struct origin {
    unsigned line; /* 0 if the file leaves the group out */
    struct option_line {
        char *name;
        unsigned line;
    } * options;
    size_t option_count;
};

/* The line of one of its options, or the group's own if that is not written. */
static inline unsigned origin_line(const struct origin *origin, const char *option)
{
    for (size_t i = 0; i < origin->option_count; i++)
        if (strcmp(origin->options[i].name, option) == 0)
            return origin->options[i].line;
    return origin->line;
}
