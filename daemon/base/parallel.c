#include "base/parallel.h"

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/wait.h"
#include "base/wakeup.h"
#include "base/worker_pool.h"

enum { MAX_WORKERS = 64 };

struct items {
    void (*run)(void *item);
    char *at;
    size_t count, item_size;
    atomic_size_t begun, done;
};

static void run_items(void *context)
{
    struct items *items = context;
    for (size_t index; (index = items->begun++) < items->count; items->done++)
        items->run(items->at + index * items->item_size);
}

void run_in_parallel(void (*run)(void *item), void *items, size_t count, size_t item_size, int limit_ms)
{
    struct items all = {run, items, count, .item_size = item_size};
    struct worker_pool *pool = worker_pool_new("check");
    struct work *works[MAX_WORKERS];
    size_t work_count = count < MAX_WORKERS ? count : MAX_WORKERS;
    int wakeup = wakeup_new();
    int64_t until_ms = clock_ms() + limit_ms;
    for (size_t i = 0; i < work_count; i++)
        works[i] = work_start(pool, run_items, &all, wakeup);
    for (int64_t left_ms = limit_ms; all.done < count && left_ms > 0 && wait_fd(wakeup, POLLIN, (int)left_ms);
         left_ms = until_ms - clock_ms())
        wakeup_clear(wakeup);
    for (size_t i = 0; i < work_count; i++)
        work_cancel(works[i]);
    for (size_t i = 0; i < work_count; i++)
        work_free(works[i]);
    worker_pool_free(pool);
    close(wakeup);
}
