/* Finds out from the database what some of a storing rule's keys should hold. */
#pragma once

#include "reads/scan.h"

/* Set the first two members, and zero the rest. */
struct key_reader {
    const struct plan *plan;
    const char *spool_directory; /* as a scan takes it */
    struct buf wanted;           /* an effect for each key, with its tuple as the value */
    size_t count;
    bool needs_scan; /* some key cannot be turned back into its fields, as when it holds a hash */
};

/* Without a `tuple`, the fields are parsed from the key. */
void key_reader_add(struct key_reader *reader, struct slice key, const struct slice *tuple);
/* Whether it is time to run. */
bool key_reader_is_full(const struct key_reader *reader);

/* Emits one effect for each distinct key, a delete if no row has it, or an EFFECT_QUERY if its query failed. On
 * success, empties the reader. */
bool key_reader_run(struct key_reader *reader, struct sql *sql, const struct sink *sink, struct error *error);
void key_reader_free(struct key_reader *reader);
