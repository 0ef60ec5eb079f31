#include "cache/http/purger.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/thread.h"
#include "base/wait.h"
#include "cache/http/request.h"

enum { ANSWER_TIMEOUT_MS = 10000, CHECK_MS = 1000, FIRST_RETRY_MS = 50, LONGEST_RETRY_MS = 2000, THROTTLED_MS = 1000 };
enum { LONGEST_THROTTLING_MS = 10000 }; /* beyond it, the server counts as down */
enum { LONGEST_QUEUEING_MS = 60000 };   /* beyond it, as failing */

struct worker {
    struct purger *purger;
    struct thread thread;
    struct link link;
    struct buf request;
    /* Under the lock */
    uint64_t number; /* of the operation in hand, or 0 */
    bool is_woken;
    struct error problem;
};

struct purger {
    struct cache cache;
    const struct cache_setup *setup;
    int wakeup;
    struct worker *workers;
    size_t worker_count;
    uint64_t announced; /* `cache.sent` when the workers were last woken */
    uint64_t timed;     /* an operation's number */
    int64_t timed_ms;   /* when it had been sent */

    pthread_mutex_t lock;
    struct buf queue; /* operations, from `taken_size` on */
    size_t taken_size;
    uint64_t taken;
    bool connected; /* ever */
    int64_t paused_until_ms;
};

/* Formats the next request. */
static bool take(struct worker *worker)
{
    struct purger *p = worker->purger;
    struct cache_op op;
    pthread_mutex_lock(&p->lock);
    struct slice rest = slice_after(buf_slice(&p->queue), p->taken_size);
    bool taken = cache_op_next(&rest, &op);
    worker->is_woken = false;
    worker->number = taken ? ++p->taken : 0;
    if (taken) {
        worker->request.size = 0;
        request_format(&worker->request, p->cache.config, p->cache.address, op.key);
        p->taken_size += sizeof(struct effect_header) + op.key.size;
    }
    if (p->taken_size > p->queue.size / 2) {
        buf_consume(&p->queue, p->taken_size);
        p->taken_size = 0;
    }
    pthread_mutex_unlock(&p->lock);
    return taken;
}

static void report(struct worker *worker, const struct error *problem)
{
    struct purger *p = worker->purger;
    pthread_mutex_lock(&p->lock);
    bool is_news = !p->connected || !problem != !worker->problem.text[0];
    worker->problem = problem ? *problem : (struct error){0};
    p->connected = p->connected || !problem;
    pthread_mutex_unlock(&p->lock);
    if (is_news)
        wakeup_signal(p->wakeup);
}

/* An idle connection that has anything to read has been closed, or will be. */
static bool keep_connected(struct worker *worker, struct error *error)
{
    struct link *link = &worker->link;
    if (link->channel.fd >= 0 && channel_receive(&link->channel, &(char){0}, 1) < 0 && errno == EAGAIN)
        return true;
    link_close(link);
    bool opened = link_open(link, worker->purger->setup, worker->purger->cache.address, error);
    link->timeout_ms = ANSWER_TIMEOUT_MS;
    return opened;
}

/* Returns false if the worker should stop. */
static bool wait_out_pause(struct worker *worker)
{
    struct purger *p = worker->purger;
    for (;;) {
        pthread_mutex_lock(&p->lock);
        int64_t left_ms = p->paused_until_ms - clock_ms();
        pthread_mutex_unlock(&p->lock);
        if (worker->thread.stopping || left_ms <= 0)
            return !worker->thread.stopping;
        wait_ms(left_ms < CHECK_MS ? (int)left_ms : CHECK_MS);
    }
}

static void pause_all(struct purger *p, int64_t duration_ms)
{
    pthread_mutex_lock(&p->lock);
    if (clock_ms() + duration_ms > p->paused_until_ms)
        p->paused_until_ms = clock_ms() + duration_ms;
    pthread_mutex_unlock(&p->lock);
}

/*
 * nginx answers 404 or 412 for a page that it does not hold, and no server holds one whose URL is too long. From an
 * API, those mean that the request is wrong.
 */
static bool is_done(const struct http_config *http, unsigned status)
{
    bool names_page = strstr(http->path, "{key}") && strcmp(http->method, "POST") != 0;
    return status / 100 == 2 || (names_page && (status == 404 || status == 412 || status == 414));
}

static void purge(struct worker *worker)
{
    struct purger *p = worker->purger;
    int64_t began_ms = clock_ms();
    for (int retry_ms = 0; wait_out_pause(worker);) {
        struct response response = {0};
        struct error error;
        bool answered = keep_connected(worker, &error) &&
                        request_exchange(&worker->link, buf_slice(&worker->request), &response, &error);
        if (answered && is_done(&p->cache.config->http, response.status))
            break;
        if (answered)
            error_set(&error, ERROR_PASSING, "%s answers %u to %s%s", p->cache.address->text, response.status,
                      p->cache.config->http.method,
                      response.status == 429 || response.status >= 500
                          ? ""
                          : ": let stoker purge there, or check the cache's method, path and headers");
        int64_t throttled_ms = response.retry_after_ms  ? response.retry_after_ms
                               : response.status == 429 ? THROTTLED_MS
                                                        : 0;
        pause_all(p, throttled_ms);
        /* The first failure may be no more than a kept connection that the server closed just then. */
        if (response.status == 429 ? clock_ms() + throttled_ms > began_ms + LONGEST_THROTTLING_MS
                                   : answered || retry_ms > 0 || clock_ms() > began_ms + CHECK_MS)
            report(worker, &error);
        wait_ms(retry_ms);
        retry_ms = retry_ms == 0 ? FIRST_RETRY_MS : retry_ms * 2 < LONGEST_RETRY_MS ? retry_ms * 2 : LONGEST_RETRY_MS;
    }
    report(worker, NULL);
}

/* While there is nothing to purge, the first worker checks that the server is there. */
static void run(void *context)
{
    struct worker *worker = context;
    bool checks = worker == worker->purger->workers;
    for (int pause_ms = 0; thread_idle(&worker->thread, pause_ms); pause_ms = checks ? CHECK_MS : -1) {
        struct error error;
        bool was_idle = true;
        for (; !worker->thread.stopping && take(worker); was_idle = false)
            purge(worker);
        if (checks && was_idle)
            report(worker, keep_connected(worker, &error) ? NULL : &error);
    }
    link_close(&worker->link);
    buf_free(&worker->request);
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct purger *p = (struct purger *)cache;
    struct cache_op removal = cache_op_as_delete(op);
    pthread_mutex_lock(&p->lock);
    cache_op_append(&p->queue, &removal);
    pthread_mutex_unlock(&p->lock);
    cache->backlog_size += sizeof(struct effect_header) + op->key.size;
    cache->sent++;
}

static void flush(struct cache *cache)
{
    struct purger *p = (struct purger *)cache;
    if (p->announced == cache->sent)
        return;
    uint64_t unannounced = cache->sent - p->announced;
    p->announced = cache->sent;
    pthread_mutex_lock(&p->lock);
    for (size_t i = 0; i < p->worker_count && unannounced > 0; i++) {
        if (p->workers[i].number == 0 && !p->workers[i].is_woken) {
            p->workers[i].is_woken = true;
            thread_wake(&p->workers[i].thread);
            unannounced--;
        }
    }
    pthread_mutex_unlock(&p->lock);
}

/* The queue can hold many minutes of a slow server's work, which the stream's own lag does not show. */
static void check_pace(struct purger *p)
{
    struct cache *cache = &p->cache;
    int64_t now_ms = clock_ms();
    if (cache->acknowledged >= p->timed) {
        p->timed = cache->sent;
        p->timed_ms = now_ms;
    } else if (cache->up && now_ms > p->timed_ms + LONGEST_QUEUEING_MS) {
        error_set(&cache->problem, ERROR_PASSING, "purges have waited over %d s for %s: raise the cache's concurrency",
                  LONGEST_QUEUEING_MS / 1000, cache->address->text);
    }
}

static void serve(struct cache *cache)
{
    struct purger *p = (struct purger *)cache;
    pthread_mutex_lock(&p->lock);
    cache->acknowledged = p->taken;
    cache->backlog_size = p->queue.size - p->taken_size;
    cache->problem.text[0] = '\0';
    for (const struct worker *worker = p->workers; worker < p->workers + p->worker_count; worker++) {
        if (worker->number && worker->number <= cache->acknowledged)
            cache->acknowledged = worker->number - 1;
        if (worker->problem.text[0])
            cache->problem = worker->problem;
    }
    cache->up = p->connected && !cache->problem.text[0];
    pthread_mutex_unlock(&p->lock);
    check_pace(p);
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    (void)cache, (void)sockets;
    return 0;
}

static void discard(struct cache *cache)
{
    struct purger *p = (struct purger *)cache;
    pthread_mutex_lock(&p->lock);
    buf_free(&p->queue);
    cache->backlog_size = p->taken_size = 0;
    p->taken = cache->sent;
    pthread_mutex_unlock(&p->lock);
}

static void close_cache(struct cache *cache)
{
    struct purger *p = (struct purger *)cache;
    for (size_t i = 0; i < p->worker_count; i++)
        thread_stop(&p->workers[i].thread);
    pthread_mutex_destroy(&p->lock);
    buf_free(&p->queue);
    free(p->workers);
    free(p);
}

struct cache *purger_open(const struct cache_setup *setup, const struct address *address, int wakeup)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets, discard, close_cache};
    struct purger *p = xcalloc(1, sizeof *p);
    p->cache = (struct cache){&driver, setup->config, address, .identity = IDENTITY_OPAQUE, .unlistable = true};
    p->setup = setup;
    p->wakeup = wakeup;
    p->worker_count = (size_t)setup->config->http.concurrency;
    p->workers = xcalloc(p->worker_count, sizeof *p->workers);
    pthread_mutex_init(&p->lock, NULL);
    for (struct worker *worker = p->workers; worker < p->workers + p->worker_count; worker++) {
        *worker = (struct worker){p, .link = LINK_CLOSED};
        thread_start(&worker->thread, "purger", run, worker);
    }
    return &p->cache;
}
