#include "store/budget.h"

void budget_record(struct budget *budget, struct claim *claim, size_t held)
{
    budget->held = budget->held - claim->held + held;
    claim->held = held;
}

void budget_enqueue(struct budget *budget, struct claim *claim)
{
    if (TAILQ_EMPTY(&budget->queue))
        TAILQ_INIT(&budget->queue);
    TAILQ_INSERT_TAIL(&budget->queue, claim, link);
    claim->waiting = true;
}

void budget_release(struct budget *budget, struct claim *claim)
{
    if (claim->waiting)
        TAILQ_REMOVE(&budget->queue, claim, link);
    budget->passes_out -= claim->has_pass;
    claim->has_pass = claim->waiting = false;
}

struct claim *budget_admit(struct budget *budget)
{
    bool pass_left = budget->passes_out < BUDGET_PASSES;
    if (TAILQ_EMPTY(&budget->queue) || (budget_is_spent(budget) && !pass_left))
        return NULL;
    struct claim *claim = budget->newest_next ? TAILQ_LAST(&budget->queue, claims) : TAILQ_FIRST(&budget->queue);
    budget->newest_next = !budget->newest_next;
    budget_release(budget, claim);
    claim->has_pass = pass_left;
    budget->passes_out += pass_left;
    return claim;
}
