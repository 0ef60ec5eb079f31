/* Pages for the commands that talk to the daemon. */
#pragma once

#include "admin/pages.h"

/* What `stoker status` prints. */
bool page_summary(const struct engine *engine, struct buf *body);
/* The rows that running prefills have read and expect, on one line; then the lines of /readyz. */
bool page_progress(const struct engine *engine, struct buf *body);
