/* Brings together the members of each Redis structure. What does not fit in memory waits in temporary files. */
#pragma once

#include "base/spool.h"
#include "model/effect.h"

struct grouper {
    struct spool effects;
    struct buf first; /* the Redis key of the first effect */
    size_t count;
    bool is_mixed; /* there is more than one structure */
};

/* `directory` is borrowed. */
void grouper_init(struct grouper *grouper, const char *directory);
void grouper_free(struct grouper *grouper);

bool grouper_add(struct grouper *grouper, const struct effect *effect, struct error *error);
/* Passes every effect to `visit`, one structure after another. Fails if `visit` returns false. Call it only once. */
bool grouper_run(struct grouper *grouper, bool (*visit)(void *context, const struct effect *effect), void *context,
                 struct error *error);
