/* What `init` has written, and what to do next. Each appends to `out`. */
#pragma once

#include "cli/init/draft.h"

struct summary {
    const struct draft *draft;
    const char *path;    /* NULL if the config went to standard output */
    const char *problem; /* that keeps it from running, or NULL */
    bool was_prompted;   /* for the password, which is thus not in the environment */
};

void summary_as_text(const struct summary *summary, struct buf *out);
void summary_as_json(const struct summary *summary, struct buf *out);
