/* The character sets met so far, each learnt from the server once. They live as long as this list. */
#pragma once

#include "row/charset.h"
#include "source/sql.h"

/* A zeroed struct is empty. */
struct charsets {
    struct charset **at;
    size_t count;
};

const struct charset *charsets_get(struct charsets *charsets, struct sql *sql, const char *name, struct error *error);
void charsets_free(struct charsets *charsets);
