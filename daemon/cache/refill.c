#include "cache/refill.h"

enum { FIRST_DELAY_MS = 2000 }; /* by when a probe has seen whether the server is full */
enum { LONGEST_DELAY_MS = 64000, CALM_MS = 600000 };

static int64_t next_delay_ms(const struct refill *refill, int64_t now_ms)
{
    if (refill->delay_ms == 0 || now_ms > refill->due_ms + CALM_MS)
        return FIRST_DELAY_MS;
    return refill->delay_ms < LONGEST_DELAY_MS ? refill->delay_ms * 2 : LONGEST_DELAY_MS;
}

void refill_owe(struct refill *refill, uint64_t number, const struct error *problem, int64_t now_ms)
{
    if (!refill->lowest) {
        refill->delay_ms = next_delay_ms(refill, now_ms);
        refill->due_ms = now_ms + refill->delay_ms;
    }
    if (!refill->lowest || number < refill->lowest)
        refill->lowest = number;
    refill->problem = *problem;
}

bool refill_take(struct refill *refill, int64_t now_ms)
{
    if (!refill->lowest || now_ms < refill->due_ms)
        return false;
    refill->lowest = 0;
    refill->due_ms = now_ms;
    return true;
}
