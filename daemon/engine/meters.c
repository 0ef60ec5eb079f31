#include "engine/meters.h"

void meters_note_resync(struct meters *meters, const char *cause)
{
    (void)cause;
    meters->resyncs++;
}

void meters_note_applied(struct meters *meters, uint64_t commits, double seconds)
{
    (void)seconds;
    meters->commits += commits;
}

void meters_tend(struct meters *meters, const struct engine *engine, int64_t now_ms)
{
    (void)meters, (void)engine, (void)now_ms;
}
