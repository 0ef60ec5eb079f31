#include "cache/refill.h"

enum { FIRST_DELAY_MS = 2000 }; /* by when a probe has seen whether the server is full */
enum { MAX_DELAY_MS = 64000, CALM_MS = 600000 };

void refill_request(struct refill *refill, uint64_t number, const struct error *problem, int64_t now_ms)
{
    if (!refill->lowest) {
        if (now_ms > refill->retry.due_ms + CALM_MS)
            backoff_reset(&refill->retry);
        backoff_fail(&refill->retry, now_ms, FIRST_DELAY_MS, MAX_DELAY_MS);
    }
    if (!refill->lowest || number < refill->lowest)
        refill->lowest = number;
    refill->problem = *problem;
}

bool refill_take(struct refill *refill, int64_t now_ms)
{
    if (!refill->lowest || !backoff_is_due(&refill->retry, now_ms))
        return false;
    refill->lowest = 0;
    refill->retry.due_ms = now_ms;
    return true;
}
