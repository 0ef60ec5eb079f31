#include "admin/pages.h"
#include "base/printable.h"
#include "engine/health.h"

/* Frees the reasons. */
static bool conclude(struct buf *reasons, struct buf *body)
{
    bool none = reasons->size == 0;
    if (none)
        buf_add_text(body, "ok\n");
    for (char *rest = (char *)buf_text(reasons), *line; (line = strtok_r(NULL, "\n", &rest));) {
        printable_line(body, slice_of(line));
        buf_add_char(body, '\n');
    }
    buf_free(reasons);
    return none;
}

bool page_health(const struct engine *engine, struct buf *body)
{
    struct buf reasons = {0};
    health_problems(engine, &reasons);
    return conclude(&reasons, body);
}

bool page_readiness(const struct engine *engine, struct buf *body)
{
    struct buf reasons = {0};
    health_problems(engine, &reasons);
    health_waits(engine, &reasons);
    return conclude(&reasons, body);
}
