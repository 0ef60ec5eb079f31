/* Holds a job to a rate. */
#pragma once

#include "base/clock.h"
#include "base/wait.h"

struct pace {
    int64_t per_second; /* 0 for no limit */
    double due_ms;      /* when the rate allows all that has been counted */
};

static inline void pace_count(struct pace *pace, size_t count)
{
    enum { CREDIT_MS = 100 }; /* the most that idle time can save up */
    if (pace->per_second == 0)
        return;
    double earliest_ms = (double)(clock_ms() - CREDIT_MS);
    pace->due_ms =
        (pace->due_ms > earliest_ms ? pace->due_ms : earliest_ms) + 1000.0 * (double)count / (double)pace->per_second;
}

static inline bool pace_exceeded(const struct pace *pace)
{
    return pace->due_ms > (double)clock_ms();
}

static inline void pace_wait(const struct pace *pace)
{
    double ahead_ms = pace->due_ms - (double)clock_ms();
    if (ahead_ms > 0)
        wait_ms((int)ahead_ms + 1);
}
