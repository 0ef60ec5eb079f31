/*
 * A replica hears of a commit before other connections can see it, and the application's replicas lag. A fence samples,
 * on its own thread, what one server shows to readers, and remembers when it saw that.
 */
#pragma once

#include "source/server.h"

struct fence;

/* Watches `source`, or one of its replicas if `reader` is not NULL. `horizon_ms` is how far back questions will go. */
struct fence *fence_start(const struct server *source, const struct reader_config *reader, int64_t horizon_ms);
void fence_stop(struct fence *fence);

/*
 * On any thread: waits, for a second at most, until the source shows a position that the stream had reached at
 * `reached_ms`. Where that cannot be known, it allows a commit the usual time. With no position it only checks the
 * connection.
 */
bool fence_await(struct sql *sql, const struct position *position, int64_t reached_ms, struct error *error);

/* The rest is for one other thread. */

/*
 * Moves the fence up to what was visible at `cutoff_ms`. Where positions have no GTIDs, MySQL has no exact answer, and
 * a sample counts only after a grace. Returns when the new sample became visible, or 0 if there is none.
 */
int64_t fence_advance(struct fence *fence, int64_t cutoff_ms, bool by_gtid);
bool fence_covers(const struct fence *fence, const struct position *position);
/* Forgets every sample so far. */
void fence_reset(struct fence *fence);

int64_t fence_grace_ms(const struct fence *fence);
/* The newest coordinate seen; zero if none. */
struct coordinate fence_newest(struct fence *fence);
/* Whether the end of the source's binlog has ever moved back, as after a reset, which a stream need not notice. */
bool fence_went_back(const struct fence *fence);
/* Says what keeps the fence from moving: its last error, or else that the server lags. */
void fence_explain(struct fence *fence, struct buf *out);
