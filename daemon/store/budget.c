#include "store/budget.h"

#include "base/wakeup.h"

void budget_init(struct budget *budget)
{
    *budget = (struct budget){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&budget->queue);
}

void budget_record(struct budget *budget, struct claim *claim, size_t held)
{
    if (held != claim->held)
        budget->held += held - claim->held;
    claim->held = held;
}

void budget_enqueue(struct budget *budget, struct claim *claim)
{
    pthread_mutex_lock(&budget->lock);
    TAILQ_INSERT_TAIL(&budget->queue, claim, link);
    budget->queued++;
    claim->state = CLAIM_QUEUED;
    pthread_mutex_unlock(&budget->lock);
}

static void dequeue(struct budget *budget, struct claim *claim)
{
    TAILQ_REMOVE(&budget->queue, claim, link);
    budget->queued--;
}

void budget_release(struct budget *budget, struct claim *claim)
{
    pthread_mutex_lock(&budget->lock);
    if (claim->state == CLAIM_QUEUED)
        dequeue(budget, claim);
    budget->passes_out -= claim->state == CLAIM_HAS_PASS;
    claim->state = CLAIM_PLAIN;
    pthread_mutex_unlock(&budget->lock);
}

/* A claim is released before it is freed, so the lock keeps it and its wakeup alive here. */
void budget_admit(struct budget *budget)
{
    if (budget->queued == 0)
        return;
    pthread_mutex_lock(&budget->lock);
    bool pass_left = budget->passes_out < BUDGET_PASSES;
    if (budget->queued > 0 && (pass_left || !budget_is_spent(budget))) {
        struct claim *claim = budget->newest_next ? TAILQ_LAST(&budget->queue, claims) : TAILQ_FIRST(&budget->queue);
        budget->newest_next = !budget->newest_next;
        dequeue(budget, claim);
        budget->passes_out += pass_left;
        claim->state = pass_left ? CLAIM_HAS_PASS : CLAIM_PLAIN;
        wakeup_signal(claim->wakeup);
    }
    pthread_mutex_unlock(&budget->lock);
}
