#include "failures.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

enum { LOG_EVERY_S = 60 };

static struct {
    pthread_mutex_t lock;
    uint64_t count;
    char last[FAILURE_SIZE];
    time_t logged;
} failures = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Standard error is the server's error log. */
bool failure(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    pthread_mutex_lock(&failures.lock);
    vsnprintf(failures.last, sizeof failures.last, format, args);
    failures.count++;
    if (time(NULL) >= failures.logged + LOG_EVERY_S) {
        failures.logged = time(NULL);
        fprintf(stderr, "stoker_udf: %s (failure %llu; see memc_failures())\n", failures.last,
                (unsigned long long)failures.count);
    }
    pthread_mutex_unlock(&failures.lock);
    va_end(args);
    return false;
}

uint64_t failures_count(void)
{
    pthread_mutex_lock(&failures.lock);
    uint64_t count = failures.count;
    pthread_mutex_unlock(&failures.lock);
    return count;
}

void failures_copy_last(char text[FAILURE_SIZE])
{
    pthread_mutex_lock(&failures.lock);
    memcpy(text, failures.last, FAILURE_SIZE);
    pthread_mutex_unlock(&failures.lock);
}
