/* The pauses between attempts at something that keeps failing. Each is twice the last, up to a limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct has had no failure. */
struct backoff {
    int64_t pause_ms, due_ms;
};

static inline void backoff_fail(struct backoff *backoff, int64_t now_ms, int64_t first_ms, int64_t longest_ms)
{
    int64_t pause_ms = backoff->pause_ms ? 2 * backoff->pause_ms : first_ms;
    backoff->pause_ms = pause_ms < longest_ms ? pause_ms : longest_ms;
    backoff->due_ms = now_ms + backoff->pause_ms;
}

static inline bool backoff_is_due(const struct backoff *backoff, int64_t now_ms)
{
    return now_ms >= backoff->due_ms;
}

static inline void backoff_reset(struct backoff *backoff)
{
    *backoff = (struct backoff){0};
}
