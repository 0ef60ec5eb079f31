/* Prometheus's text format. Samples may be given in any order; each metric's come out together, under its help. */
#pragma once

#include "base/buf.h"

/* A zeroed struct is empty. */
struct exposition {
    struct metric *metrics;
    size_t count;
    struct buf labels; /* of the samples to come */
};

/* Labels the samples that follow. The value is any text. */
void exposition_label(struct exposition *page, const char *name, const char *value);
void exposition_clear_labels(struct exposition *page);

/* `name` is a literal, without "stoker_". A counter's ends in _total; any other is a gauge's. */
void expose(struct exposition *page, const char *name, const char *help, double value);
/* `counts` has one number for each bound, of what lies between it and the one before, and one for the rest. */
void expose_histogram(struct exposition *page, const char *name, const char *help, const double *bounds,
                      size_t bound_count, const uint64_t *counts, double sum);

/* Appends the page to `out`, and frees it. */
void exposition_finish(struct exposition *page, struct buf *out);
