/*
 * Tuples that one SELECT lists, and that a scan then works through in chunks. They overflow to a temporary file, so the
 * SELECT ends at once, and holds no snapshot or metadata lock while the scan goes on.
 */
#pragma once

#include <stdint.h>

#include "base/spool.h"

struct worklist {
    uint64_t count, taken;
    uint64_t digest; /* of the tuples taken so far, in their order */

    struct spool spool;
    off_t offset;    /* of the next run in the spool */
    struct buf run;  /* the tuples being taken */
    size_t run_used; /* bytes */
};

/* `directory` is borrowed. NULL stands for $TMPDIR, or /var/tmp. */
struct worklist *worklist_new(const char *directory);
void worklist_free(struct worklist *list);

/* Add all tuples before taking any. */
bool worklist_add(struct worklist *list, struct slice tuple, struct error *error);
/* Call only while `taken` is below `count`. The tuple is valid until the next call. */
bool worklist_take(struct worklist *list, struct slice *tuple, struct error *error);

/* Passes over the first `taken` tuples if they have this digest, and so are those that an earlier list began with. */
bool worklist_resume(struct worklist *list, uint64_t taken, uint64_t digest, struct error *error);
