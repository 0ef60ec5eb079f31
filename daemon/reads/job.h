/*
 * Work that waits for servers, on a thread of its own: a sweep, a prefill, an audit, or some keys to read again. A job
 * writes to no cache. It hands its effects to the engine in batches, through a short queue, each with the time its
 * SELECT began.
 */
#pragma once

#include "base/thread.h"
#include "cache/setup.h"
#include "reads/colons.h"
#include "rules/plan.h"
#include "source/server.h"

/* A route, as a job sees it. The job owns the references. */
struct job_route {
    uint32_t index;
    struct plan *plan; /* NULL if its keys can only be deleted */
    struct pattern *pattern;
    struct plan *key_plan; /* the rule's, whatever its action; NULL if it has none */
    struct cache_spot spot;
    bool retired;
    struct buf cursor;          /* of an audit */
    struct colon_search colons; /* of a sweep */
    /* Results */
    uint64_t unreached;      /* listed keys that hold a ':' where the pattern takes none, and are no known row's */
    bool underived;          /* the cache cannot be listed, and no table has the keys */
    uint64_t checked, wrong; /* by an audit */
};

struct batch {
    struct buf effects; /* their origins are routes */
    int64_t began_ms;   /* INT64_MAX if they come from no SELECT */
    bool ends_chunk;    /* of a prefill, which had `rows` and leaves `cursor` */
    size_t rows;
    struct buf cursor;
};

enum { JOB_QUEUE_LENGTH = 8 };

struct job {
    /* Set before the start */
    bool (*work)(struct job *job, struct error *error);
    const struct config *config;
    struct server server;
    bool evicts_strays; /* keys on a server that is not their own are deleted, not passed over */
    uint64_t epoch;     /* of the routes */
    struct job_route *routes;
    size_t route_count;
    struct buf input;         /* a prefill's cursor, or the keys to read */
    void *context;            /* the owner's, for work that needs more than these members */
    struct position position; /* which a round must see */
    int64_t position_ms;      /* when the stream was there; 0 if it is known to be visible */
    struct sql *sql;          /* NULL until needed; the owner may lend one, and take it back at the end */
    int bell;                 /* rung for each batch, and at the end */

    /* The job's thread */
    struct thread thread;
    struct batch open;

    /* Under the thread's lock */
    struct batch queue[JOB_QUEUE_LENGTH];
    size_t queued;
    int64_t open_began_ms;
    bool ended;

    /* Once job_finished() */
    bool succeeded;
    bool listed;   /* a sweep could list the keys */
    bool rejected; /* the server refused a SELECT, as `error` says, so some keys were deleted and not read */
    struct error error;
};

/* For the engine. `job` is from xcalloc(). */
void job_start(struct job *job);
/* Cancels the job if it is still at work. */
void job_free(struct job *job);
/* The caller frees the batch. */
bool job_take_batch(struct job *job, struct batch *batch);
/* Whether the work has ended and every batch has been taken. */
bool job_finished(struct job *job);
/* When the oldest SELECT whose effects have not been taken began; INT64_MAX if there is none. */
int64_t job_oldest_read_ms(struct job *job);
void batch_free(struct batch *batch);

/* For the work. Those that return false have failed or been cancelled. */
bool job_connect(struct job *job, struct error *error);
bool job_begin_read(struct job *job);
bool job_emit(struct job *job, const struct job_route *route, const struct effect *effect);
bool job_emit_as_is(struct job *job, const struct effect *effect);
/* Hands over the open batch. What is emitted next comes from no SELECT, until one begins. */
bool job_end_read(struct job *job);
