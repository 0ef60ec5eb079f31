#include "base/worker_pool.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "base/wait.h"

enum { MAX_IDLE_S = 30 };

/* The pool's lock guards `work` and `next_idle`, and orders the signals of the two wakeups. */
struct worker {
    struct worker_pool *pool;
    int wake_fd, cancel_fd;
    pthread_cond_t has_work;
    struct work *work; /* NULL while it is idle */
    struct worker *next_idle;
};

struct work {
    struct worker_pool *pool;
    void (*run)(void *context);
    void *context;
    int wakeup;
    struct worker *worker; /* under the pool's lock; NULL once the work is done */
    atomic_bool is_cancelled;
};

struct worker_pool {
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t ended; /* some work, or a worker */
    struct worker *idle;  /* the last one to finish comes first, so that the surplus stays idle and ends */
    size_t worker_count;
    bool is_closing;
    pthread_t last_ended; /* has yet to be joined, if `has_ended` */
    bool has_ended;
};

static _Thread_local struct worker *this_worker;

/* Called with the lock held. Returns false if the worker should end. */
static bool await_work(struct worker *worker)
{
    struct worker_pool *pool = worker->pool;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += MAX_IDLE_S;
    worker->next_idle = pool->idle;
    pool->idle = worker;
    for (int result = 0; !worker->work && !pool->is_closing && result == 0;)
        result = pthread_cond_timedwait(&worker->has_work, &pool->lock, &until);
    if (worker->work)
        return true;
    struct worker **link = &pool->idle;
    while (*link != worker)
        link = &(*link)->next_idle;
    *link = worker->next_idle;
    return false;
}

/* Called with the lock held. */
static void end_work(struct worker *worker)
{
    wakeup_clear(worker->wake_fd);
    wakeup_clear(worker->cancel_fd);
    wakeup_signal(worker->work->wakeup);
    worker->work->worker = NULL;
    worker->work = NULL;
    pthread_cond_broadcast(&worker->pool->ended);
}

/*
 * Called with the lock held, which it releases. Each worker that ends joins the one before it, and the pool joins the
 * last: so no thread is still in a library's thread-local destructors when the process exits.
 */
static void end_worker(struct worker *worker)
{
    struct worker_pool *pool = worker->pool;
    pthread_t previous = pool->last_ended;
    bool has_previous = pool->has_ended;
    pool->last_ended = pthread_self();
    pool->has_ended = true;
    pool->worker_count--;
    pthread_cond_broadcast(&pool->ended);
    pthread_mutex_unlock(&pool->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    close(worker->wake_fd);
    close(worker->cancel_fd);
    pthread_cond_destroy(&worker->has_work);
    free(worker);
}

static void *worker_main(void *context)
{
    struct worker *worker = this_worker = context;
    wait_install(wait_unless_signalled, &worker->cancel_fd);
    pthread_mutex_lock(&worker->pool->lock);
    do {
        pthread_mutex_unlock(&worker->pool->lock);
        worker->work->run(worker->work->context);
        pthread_mutex_lock(&worker->pool->lock);
        end_work(worker);
    } while (await_work(worker));
    end_worker(worker);
    return NULL;
}

/* Called with the lock held. The new thread waits for that lock before it looks for its work. */
static struct worker *start_worker(struct worker_pool *pool)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    pthread_condattr_t attributes;
    *worker = (struct worker){pool, .wake_fd = wakeup_new(), .cancel_fd = wakeup_new()};
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->has_work, &attributes);
    pthread_condattr_destroy(&attributes);
    thread_spawn(pool->name, worker_main, worker);
    pool->worker_count++;
    return worker;
}

struct worker_pool *worker_pool_new(const char *name)
{
    struct worker_pool *pool = xcalloc(1, sizeof *pool);
    *pool = (struct worker_pool){name, .lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    return pool;
}

void worker_pool_free(struct worker_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    for (struct worker *worker = pool->idle; worker; worker = worker->next_idle)
        pthread_cond_signal(&worker->has_work);
    while (pool->worker_count > 0)
        pthread_cond_wait(&pool->ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    if (pool->has_ended)
        pthread_join(pool->last_ended, NULL);
    free(pool);
}

struct work *work_start(struct worker_pool *pool, void (*run)(void *context), void *context, int wakeup)
{
    struct work *work = xcalloc(1, sizeof *work);
    pthread_mutex_lock(&pool->lock);
    struct worker *worker = pool->idle ? pool->idle : start_worker(pool);
    pool->idle = worker->next_idle;
    *work = (struct work){pool, run, context, wakeup, .worker = worker};
    worker->work = work;
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&pool->lock);
    return work;
}

bool work_is_done(const struct work *work)
{
    pthread_mutex_lock(&work->pool->lock);
    bool is_done = !work->worker;
    pthread_mutex_unlock(&work->pool->lock);
    return is_done;
}

void work_wake(struct work *work)
{
    pthread_mutex_lock(&work->pool->lock);
    if (work->worker)
        wakeup_signal(work->worker->wake_fd);
    pthread_mutex_unlock(&work->pool->lock);
}

void work_cancel(struct work *work)
{
    work->is_cancelled = true;
    pthread_mutex_lock(&work->pool->lock);
    if (work->worker)
        wakeup_signal(work->worker->cancel_fd);
    pthread_mutex_unlock(&work->pool->lock);
}

void work_free(struct work *work)
{
    if (!work)
        return;
    work_cancel(work);
    pthread_mutex_lock(&work->pool->lock);
    while (work->worker)
        pthread_cond_wait(&work->pool->ended, &work->pool->lock);
    pthread_mutex_unlock(&work->pool->lock);
    free(work);
}

bool work_sleep(int timeout_ms)
{
    if (wait_fd(this_worker->wake_fd, POLLIN, timeout_ms))
        wakeup_clear(this_worker->wake_fd);
    return !work_is_cancelled();
}

bool work_is_cancelled(void)
{
    return this_worker->work->is_cancelled;
}
