#include "check/errands.h"

#include <poll.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/wait.h"

enum { MOST_THREADS = 64 };

struct errands {
    void (*run)(void *item);
    char *items;
    size_t count, item_size;
    atomic_size_t begun, done;
    int bell; /* rung when all are done */
};

static void work(void *context)
{
    struct errands *errands = context;
    for (size_t index; (index = errands->begun++) < errands->count;) {
        errands->run(errands->items + index * errands->item_size);
        if (++errands->done == errands->count)
            bell_ring(errands->bell);
    }
}

void errands_run(void (*run)(void *item), void *items, size_t count, size_t item_size, int limit_ms)
{
    if (count == 0)
        return;
    struct errands errands = {run, items, count, item_size, .bell = bell_new()};
    struct thread threads[MOST_THREADS] = {0};
    for (size_t i = 0; i < count && i < MOST_THREADS; i++)
        thread_start(&threads[i], "check", work, &errands);
    wait_fd(errands.bell, POLLIN, limit_ms);
    for (size_t i = 0; i < MOST_THREADS; i++)
        thread_stop(&threads[i]);
    close(errands.bell);
}
