/* The bodies of the endpoints. Each is made from a snapshot, on the admin thread. */
#pragma once

#include "engine/status.h"

/* Each appends the page, and returns false if its answer is "no". */
typedef bool page_fn(const struct status *status, struct buf *body);

bool page_health(const struct status *status, struct buf *body);
bool page_readiness(const struct status *status, struct buf *body);
bool page_status(const struct status *status, struct buf *body);
bool page_history(const struct status *status, struct buf *body);
bool page_metrics(const struct status *status, struct buf *body);

/* What `stoker status` prints. */
bool page_summary(const struct status *status, struct buf *body);
/* The rows that prefills have read and expect, on one line; then the lines of /readyz. */
bool page_progress(const struct status *status, struct buf *body);
