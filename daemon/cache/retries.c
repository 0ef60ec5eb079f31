#include "cache/retries.h"

enum { FIRST_RETRY_MS = 250, MAX_RETRY_MS = 1000 };

void retries_add(struct retries *retries, const struct command *command, int64_t now_ms)
{
    if (command->number < retries_lowest(retries))
        retries->lowest = command->number;
    if (command->number > retries->highest)
        retries->highest = command->number;
    if (retries->commands.size == 0)
        backoff_fail(&retries->backoff, now_ms, FIRST_RETRY_MS, MAX_RETRY_MS);
    command_append(&retries->commands, command);
}

uint64_t retries_lowest(const struct retries *retries)
{
    return retries->commands.size > 0 ? retries->lowest : UINT64_MAX;
}

bool retries_are_due(const struct retries *retries, uint64_t unanswered, int64_t now_ms)
{
    return retries_lowest(retries) < unanswered && backoff_is_due(&retries->backoff, now_ms);
}

bool retries_conclude(struct retries *retries, uint64_t unacknowledged)
{
    if (!retries->highest || unacknowledged <= retries->highest)
        return false;
    retries->highest = 0;
    backoff_reset(&retries->backoff);
    return true;
}
