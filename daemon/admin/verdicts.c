#include "admin/pages.h"
#include "engine/health.h"

static bool conclude(struct buf *reasons)
{
    bool none = reasons->size == 0;
    if (none)
        buf_add_text(reasons, "ok\n");
    return none;
}

bool page_health(const struct engine *engine, struct buf *body)
{
    health_problems(engine, body);
    return conclude(body);
}

bool page_readiness(const struct engine *engine, struct buf *body)
{
    health_problems(engine, body);
    health_waits(engine, body);
    return conclude(body);
}
