/* The bodies of the endpoints. For the engine's thread. */
#pragma once

#include "engine/engine.h"

/* Each appends the page, and returns false if its answer is "no". */
typedef bool page_fn(const struct engine *engine, struct buf *body);

bool page_health(const struct engine *engine, struct buf *body);
bool page_readiness(const struct engine *engine, struct buf *body);
bool page_status(const struct engine *engine, struct buf *body);
bool page_history(const struct engine *engine, struct buf *body);
bool page_metrics(const struct engine *engine, struct buf *body);

/* What `stoker status` prints. */
bool page_summary(const struct engine *engine, struct buf *body);
/* The rows that prefills have read and expect, on one line; then the lines of /readyz. */
bool page_progress(const struct engine *engine, struct buf *body);
