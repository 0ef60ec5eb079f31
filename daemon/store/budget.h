/*
 * Bounds the memory that connections hold between their turns: parts of large requests, and replies not yet taken.
 * All of a server's threads share one budget. A turn that leaves nothing behind only reads it.
 *
 * While the total is under BUDGET_BYTES, anyone may hold more. Above it, only the holders of a few passes may, so that
 * some large request always finishes and frees its memory. Others that need memory wait in a queue.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

enum { BUDGET_BYTES = 8 << 20, BUDGET_PASSES = 4 };

/* A connection's part. Starts zeroed but for `wakeup`. Only while it is queued does another thread change it. */
struct claim {
    int wakeup; /* is signalled when the claim is admitted (base/wakeup.h) */
    size_t held;
    _Atomic enum { CLAIM_PLAIN, CLAIM_QUEUED, CLAIM_HAS_PASS } state;
    TAILQ_ENTRY(claim) link;
};

struct budget {
    atomic_size_t held, queued; /* bytes, and claims */

    pthread_mutex_t lock;
    unsigned passes_out;
    TAILQ_HEAD(claims, claim) queue;
    bool newest_next;
};

void budget_init(struct budget *budget);

static inline bool budget_is_spent(const struct budget *budget)
{
    return budget->held >= BUDGET_BYTES;
}

static inline bool budget_allows(const struct budget *budget, const struct claim *claim)
{
    return !budget_is_spent(budget) || claim->state == CLAIM_HAS_PASS;
}

void budget_record(struct budget *budget, struct claim *claim, size_t held);
void budget_enqueue(struct budget *budget, struct claim *claim);

/* Gives up the claim's pass or its place in the queue, if it has either. */
void budget_release(struct budget *budget, struct claim *claim);

/*
 * Takes a claim off the queue if one may go on now, with a pass if any is left. The oldest and the newest take turns:
 * nobody starves, and a newcomer need not wait out a crowd that has stalled. Call it after every turn, so that each
 * claim that is admitted admits the next.
 */
void budget_admit(struct budget *budget);
