/*
 * The daemon's main thread: one event loop that feeds the core, and carries out what the core asks for.
 *
 *   replica.c ──> apply.c ──> core ──> caches        loop.c polls the sockets, and calls the rest
 *      │                       ^ │
 *      │    fences.c ──────────┘ └──> actions.c ──> reads/, state/
 *      └──> attach.c, definitions.c, loads.c, sync.c: steps that block, and so run on the worker pool
 *
 * Nothing on the loop's thread waits, except the loop itself. Only that thread touches the core and this struct; a
 * worker gets what its step needs, and a completion on the loop takes in the results.
 */
#pragma once

#include "core/status.h"
#include "engine/meters.h"
#include "engine/notify.h"
#include "engine/reloader.h"
#include "engine/replica.h"
#include "engine/schema_view.h"
#include "engine/standby.h"
#include "engine/sync.h"
#include "source/fence.h"
#include "state/state_dir.h"

typedef void engine_call_fn(struct engine *engine, void *context);

struct engine {
    const struct config *config;
    struct reloader *reloader;
    struct state_dir state_dir;

    struct core *core; /* NULL while standing by, and once deposed */
    struct replica replica;
    struct schema_view schema;
    struct fence **fences; /* numbered as the core's `stuck_fence` is */
    size_t fence_count;
    struct standby standby;
    struct sync sync;
    struct meters meters;
    struct notifier notifier;
    int64_t stop_asked_ms; /* or 0 */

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

/*
 * From one other thread: has the loop's thread make a call, with the core's clock set. The call may change the core.
 * Returns false if the loop does not make it in time.
 */
bool engine_call(struct engine *engine, engine_call_fn *call, void *context);

static inline bool engine_has_source(const struct engine *engine)
{
    return engine->config->source.hosts.count > 0;
}
