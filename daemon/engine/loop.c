#include "engine/loop.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/wakeup.h"
#include "engine/fences.h"

enum { TICK_MS = 20, TRIM_MS = 10000 };

/* The places of the descriptors in a poll. The caches' sockets come last. */
enum { WAKEUP, SIGNALS, STREAM, CACHES };
enum {
    READY_WAKEUP = 1 << WAKEUP,
    READY_SIGNAL = 1 << SIGNALS,
    READY_STREAM = 1 << STREAM,
    READY_CACHES = 1 << CACHES
};

struct loop {
    struct engine *engine;
    struct buf polled; /* room for the descriptors */
    int64_t next_tick_ms, next_core_tick_ms, next_trim_ms;
    bool commit_waits; /* a semi-synchronous one, for the caches */
};

static void take_signal(struct engine *engine)
{
    struct signalfd_siginfo signal;
    if (read(engine->signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        reloader_start(engine->reloader, engine->standby.waiting ? engine->standby.lock.server.identity
                                                                 : engine->replica.server.identity);
    } else if (!engine->stop_asked_ms) {
        log_info("stopping");
        engine->stop_asked_ms = engine->now_ms;
    }
}

/* Takes in what other threads have found or finished. */
static void collect_results(struct engine *engine)
{
    struct error failure;
    if (saver_take_result(&engine->saver, &failure))
        core_saved(engine->core, failure.text[0] ? &failure : NULL);
    fences_tick(engine);
    recovery_tick(engine);
    sync_tick(engine);
    replica_tick(engine);
}

static void serve_stream(struct loop *loop, bool is_readable)
{
    struct engine *engine = loop->engine;
    replica_run(engine, is_readable);
    through_update_stream(engine, engine->now_ms >= loop->next_tick_ms);
    loop->next_core_tick_ms = earlier(loop->next_core_tick_ms, core_flush(engine->core));
    loop->commit_waits = sync_acknowledge(engine);
}

/*
 * A commit that ends a wait goes first, so that it does not wait for a tick. Otherwise the stream comes last, so that
 * it can use the room that the rest has made.
 */
static void serve_core(struct loop *loop, unsigned ready, bool ticks)
{
    struct engine *engine = loop->engine;
    struct core *core = engine->core;
    if (ready & READY_STREAM && !engine->replica.has_backlog) {
        serve_stream(loop, true);
        ready &= ~(unsigned)READY_STREAM;
    }
    if (ticks)
        collect_results(engine);
    if (ready & READY_CACHES)
        core_serve_caches(core);
    bool is_due = ticks || engine->now_ms >= loop->next_core_tick_ms;
    if ((is_due || ready & READY_CACHES) && (read_runner_deliver(engine->reads, core) || is_due)) {
        through_update_rules(engine);
        loop->next_core_tick_ms = core_tick(core, read_runner_oldest_read_ms(engine->reads));
    }
    serve_stream(loop, ready & READY_STREAM);
}

static void report(struct loop *loop)
{
    struct engine *engine = loop->engine;
    loop->next_tick_ms = engine->now_ms + TICK_MS;
    histories_tick(&engine->histories, engine, engine->now_ms);
    log_tick(engine->now_ms);
    notifier_tick(&engine->notifier, engine, engine->now_ms);
    if (engine->now_ms >= loop->next_trim_ms) { /* or a backlog would leave its peak resident */
        loop->next_trim_ms = engine->now_ms + TRIM_MS;
        malloc_trim(0);
    }
}

/* The one place where the engine's thread sleeps. Returns the READY_ flags. */
static unsigned sleep_until_ready(struct loop *loop)
{
    struct engine *engine = loop->engine;
    size_t count = CACHES, most = CACHES + engine->targets.count * CACHE_MAX_SOCKETS;
    struct pollfd *polled = (void *)buf_reserve(&loop->polled, most * sizeof *polled);
    int64_t deadline_ms = loop->next_tick_ms;
    polled[WAKEUP] = (struct pollfd){engine->wakeup, .events = POLLIN};
    polled[SIGNALS] = (struct pollfd){engine->signals, .events = POLLIN};
    polled[STREAM] = (struct pollfd){replica_socket(&engine->replica), .events = POLLIN};
    if (engine->core) {
        if (loop->commit_waits || core_awaits_caches(engine->core))
            count += targets_list_sockets(&engine->targets, polled + CACHES);
        deadline_ms = earlier(replica_due_ms(engine), earlier(deadline_ms, loop->next_core_tick_ms));
    }
    int64_t timeout_ms = deadline_ms - clock_ms();
    unsigned ready = 0;
    if (poll(polled, count, timeout_ms > 0 ? (int)timeout_ms : 0) > 0)
        for (size_t i = 0; i < count; i++)
            ready |= polled[i].revents ? 1U << (i < CACHES ? i : CACHES) : 0;
    return ready;
}

static void run_round(struct loop *loop, unsigned ready)
{
    struct engine *engine = loop->engine;
    engine_read_clock(engine);
    bool reports = engine->now_ms >= loop->next_tick_ms;
    bool ticks = reports || ready & (READY_WAKEUP | READY_SIGNAL);
    if (ready & READY_WAKEUP)
        wakeup_clear(engine->wakeup);
    if (ready & READY_SIGNAL)
        take_signal(engine);
    engine_advance(engine);
    if (engine->core && engine->phase != PHASE_ENDED)
        serve_core(loop, ready, ticks);
    if (reports)
        report(loop);
    if (ready & READY_WAKEUP)
        engine_answer_call(engine);
}

void loop_run(struct engine *engine)
{
    struct loop loop = {.engine = engine};
    while (engine->phase != PHASE_ENDED)
        run_round(&loop, sleep_until_ready(&loop));
    buf_free(&loop.polled);
}
