/* What is known of a row: first from the command line, then from the database. */
#pragma once

#include "config/config.h"
#include "rules/template.h"

/* A field of a key, a capture or a column. */
struct known {
    char *name;
    struct buf text;
    bool is_null;
};

/* A zeroed struct is empty. */
struct knowns {
    struct known *at;
    size_t count;
};

/* Names are compared without regard to case. NULL if there is none. */
struct known *known_find(const struct knowns *knowns, const char *name);
void known_set(struct knowns *knowns, const char *name, const struct value *value);
void known_free(struct knowns *knowns);

/* Appends the template's text. If a field is NULL or not known, returns its name instead of NULL. */
const char *known_render(const struct knowns *knowns, const struct template *template, struct buf *out);
