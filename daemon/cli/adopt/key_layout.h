/* A layout is one way to split a group's keys into literal text and fields, such as post:{text} for post:top-10. */
#pragma once

#include "cache/key_groups.h"

enum { LAYOUT_MAX_FIELDS = 4 };

enum content {
    CONTENT_UNKNOWN, /* it has not been read, or is gone */
    CONTENT_STRING,
    CONTENT_NUMBER,    /* or a flag, or a random token */
    CONTENT_STRUCTURE, /* a Redis key that is no string */
};

/* One cached key that fits the layout. */
struct sample {
    const struct key_example *example;
    size_t group;
    struct slice fields[LAYOUT_MAX_FIELDS];
    enum content content;
    struct buf value; /* the first bytes */
};

struct key_layout {
    struct slice outline; /* borrowed */
    char marks[LAYOUT_MAX_FIELDS];
    struct slice literals[LAYOUT_MAX_FIELDS + 1]; /* before each field, and after the last */
    size_t field_count;
    struct sample *samples; /* the group's own, then others that would fit if each field were any text */
    size_t count, own_count;
    bool has_values;
};

/* Returns false if the outline has no field, or too many. Free the layout even then. */
bool key_layout_init(struct key_layout *layout, struct slice outline);
void key_layout_gather(struct key_layout *layout, const struct key_groups *groups, size_t group);
/* Reads what the group's own samples hold, unless that has been done. */
bool key_layout_fetch(struct key_layout *layout, const struct cache_setup *setup, struct error *error);
void key_layout_free(struct key_layout *layout);
