#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "base/wait.h"
#include "base/wakeup.h"
#include "base/worker_pool.h"
#include "unit.h"

struct waiter {
    int fd; /* to wait for */
    pthread_t thread;
    bool result;
};

static void await_fd(void *context)
{
    struct waiter *waiter = context;
    waiter->thread = pthread_self();
    waiter->result = wait_fd(waiter->fd, POLLIN, -1);
}

static void sleep_until_woken(void *context)
{
    ((struct waiter *)context)->result = work_sleep(-1);
}

static void await_end(struct work *work, int wakeup)
{
    assert_true(wait_fd(wakeup, POLLIN, -1));
    wakeup_clear(wakeup);
    assert_true(work_is_done(work));
    work_free(work);
}

static void test_work_does_not_wait_behind_other_work(void **state)
{
    (void)state;
    struct worker_pool *pool = worker_pool_new("test");
    int wakeup = wakeup_new();
    struct waiter stuck = {.fd = -1, .result = true}, sleeper = {0};
    struct work *first = work_start(pool, await_fd, &stuck, wakeup);
    struct work *second = work_start(pool, sleep_until_woken, &sleeper, wakeup);
    work_wake(second);
    await_end(second, wakeup);
    assert_true(sleeper.result);
    assert_false(work_is_done(first));
    work_free(first);
    assert_false(stuck.result);
    worker_pool_free(pool);
    close(wakeup);
}

static void test_a_worker_is_reused_and_forgets_a_cancellation(void **state)
{
    (void)state;
    struct worker_pool *pool = worker_pool_new("test");
    int wakeup = wakeup_new(), ready = wakeup_new();
    struct waiter cancelled = {.fd = -1}, next = {.fd = ready};
    work_free(work_start(pool, await_fd, &cancelled, wakeup));
    wakeup_clear(wakeup);
    wakeup_signal(ready);
    await_end(work_start(pool, await_fd, &next, wakeup), wakeup);
    assert_true(next.result);
    assert_true(pthread_equal(cancelled.thread, next.thread));
    worker_pool_free(pool);
    close(wakeup);
    close(ready);
}

static void test_a_parallel_run_ends_every_wait_at_its_limit(void **state)
{
    (void)state;
    struct waiter waiters[100]; /* more than there are workers */
    for (size_t i = 0; i < COUNT(waiters); i++)
        waiters[i] = (struct waiter){.fd = -1, .result = true};
    run_in_parallel(await_fd, waiters, COUNT(waiters), sizeof *waiters, 1);
    for (size_t i = 0; i < COUNT(waiters); i++)
        assert_false(waiters[i].result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_work_does_not_wait_behind_other_work),
        cmocka_unit_test(test_a_worker_is_reused_and_forgets_a_cancellation),
        cmocka_unit_test(test_a_parallel_run_ends_every_wait_at_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
