/* The character sets met so far, each learnt from the server once. They live as long as this list. */
#pragma once

#include "model/charset.h"
#include "source/server.h"

/* A zeroed struct is empty. */
struct charsets {
    struct charset **at;
    size_t count;
    struct known_collation {
        unsigned id;
        const struct charset *charset;
    } * collations;
    size_t collation_count;
};

const struct charset *charsets_get(struct charsets *charsets, struct sql *sql, const char *name, struct error *error);
/* The character set of a collation's id. Connects to the server only the first time that it meets the id. */
const struct charset *charsets_of_collation(struct charsets *charsets, const struct server *server, unsigned id,
                                            struct error *error);
void charsets_free(struct charsets *charsets);
