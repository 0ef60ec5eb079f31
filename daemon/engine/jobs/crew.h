/* What the owners of jobs share, on the engine's thread: making a job, and delivering its batches. */
#pragma once

#include "catalog/bindings.h"
#include "engine/send/dispatch.h"
#include "reads/job.h"

enum { JOB_RETRY_MS = 1000 };

/* A connection that is kept between jobs. A zeroed struct has none. */
struct kept_sql {
    struct sql *sql;
    uint64_t epoch; /* of the job that last had it */
};

struct crew {
    const struct config *config;
    const struct server *server;
    const struct catalog *catalog;
    const struct timeline *timeline;
    struct routes *routes;
    struct dispatch *dispatch;
    int bell;
    bool may_start; /* a job */
};

/* The plan by which a route's values are read from the database; NULL if its keys can only be deleted. */
struct plan *crew_plan(const struct crew *crew, uint32_t route);

/* Add routes to the job, then start it. */
struct job *crew_new_job(const struct crew *crew, bool (*work)(struct job *job, struct error *error));
void crew_add_route(const struct crew *crew, struct job *job, uint32_t route);

/* Before the start. A prepared statement keeps its columns' old names, so none outlasts a change of a definition. */
void kept_sql_lend(struct kept_sql *kept, struct job *job);
/* Once the job has succeeded. */
void kept_sql_take_back(struct kept_sql *kept, struct job *job);
void kept_sql_close(struct kept_sql *kept);

/* Takes the job's next batch if its caches have room. The caller delivers it, or not, and frees it. */
bool crew_take_batch(const struct crew *crew, struct job *job, struct batch *batch);
/* Whether the batch's SELECT took so long that the ledger no longer shields newer values from it. */
bool crew_is_late(const struct crew *crew, const struct batch *batch);
/* A job has paid the route's debt, though its cache is ready only once it has acknowledged that. */
void crew_note_paid(const struct crew *crew, uint32_t route);
/* A value that is late, or was made from a definition that has since changed, deletes its key instead. */
void crew_deliver(const struct crew *crew, const struct job *job, const struct batch *batch);
