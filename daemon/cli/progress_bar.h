/* A progress line on standard error. It is drawn only on a terminal, and only once the work has taken a while. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct is ready. */
struct progress_bar {
    int64_t next_ms;
    bool drawn;
};

/* With a `total` of 0 there is only the text, of which the first line is shown. */
void progress_bar_show(struct progress_bar *bar, uint64_t done, uint64_t total, const char *text);
/* Erases it. Call this before printing anything else. */
void progress_bar_end(struct progress_bar *bar);
