/*
 * The daemon's main thread. It reads the stream, and whenever that or anything else would block, it tends the rest:
 *
 *     follow/feed.c ──> follow/follow.c ──> send/dispatch.c ──> caches
 *        │                 │                   ^   ^
 *        └─> attach.c      └─> catalog/  jobs/ ┘   └─ send/timeline.c (what is settled) ──> state/ (the checkpoint)
 *
 * tend.c lists what is tended. operate/ has what an operator sees and asks for.
 */
#pragma once

#include "core/checkpoint.h"
#include "engine/feed.h"
#include "engine/follow.h"
#include "engine/jobs/prefill.h"
#include "engine/jobs/rebuilder.h"
#include "engine/jobs/refresh.h"
#include "engine/jobs/sweep.h"
#include "engine/notify.h"
#include "engine/reloader.h"
#include "engine/standby.h"
#include "engine/state/progress.h"
#include "engine/sync.h"
#include "engine/verify/audit.h"
#include "state/state_dir.h"

typedef void engine_call_fn(struct engine *engine, void *context);

struct engine {
    const struct config *config;
    struct rules *rules;
    struct reloader *reloader;
    struct state_dir state_dir;
    struct checkpoint resumed; /* as found at the start */

    struct feed feed;
    struct follower follower;
    struct catalog catalog; /* zeroed until a server has answered */
    struct timeline timeline;
    struct routes routes;
    struct dispatch dispatch;
    struct progress progress;
    struct standby standby;
    struct sync sync;
    struct notifier notifier;

    struct crew crew;
    struct sweeper *sweepers;
    struct prefiller prefiller;
    struct rereader rereader;
    struct rebuilder rebuilder;
    struct refresher refresher;
    struct auditor auditor;

    int bell, signals;
    int64_t next_tend_ms, next_trim_ms;
    int64_t waiting_since_ms; /* for the source to answer, or 0 */
    int64_t stop_asked_ms;    /* or 0 */

    /* Shared with the thread in engine_call() */
    pthread_mutex_t lock;
    pthread_cond_t called;
    engine_call_fn *call;
    void *call_context;
    bool ended;
};

/* Takes the state directory. `signals` is a signalfd. Close the engine even if this fails. */
bool engine_open(struct engine *engine, struct reloader *reloader, struct rules *rules, int signals,
                 struct error *error);
/*
 * Runs until a signal ends it, or it has to start again as a standby. Fails only if a cache cannot be opened, or the
 * first attach meets something that a person has to change.
 */
bool engine_run(struct engine *engine, struct error *error);
void engine_close(struct engine *engine);

/* From one other thread: has the engine's thread make a call. Returns false if it does not do so in time. */
bool engine_call(struct engine *engine, engine_call_fn *call, void *context);

/* For the engine's own parts. */
void engine_cancel_jobs(struct engine *engine);

static inline bool engine_is_ending(const struct engine *engine)
{
    return engine->stop_asked_ms || engine->standby.deposed;
}

static inline bool engine_has_source(const struct engine *engine)
{
    return engine->config->source.hosts.count > 0;
}
