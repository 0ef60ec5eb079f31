#include "engine/health.h"
#include "admin/pages.h"
#include "base/printable.h"

/* Appends the reasons, or "ok" if there are none, and frees them. */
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

bool page_health(const struct status *status, struct buf *body)
{
    struct buf reasons = {0};
    health_problems(status, &reasons);
    return conclude(&reasons, body);
}

bool page_readiness(const struct status *status, struct buf *body)
{
    struct buf reasons = {0};
    health_problems(status, &reasons);
    health_waits(status, &reasons);
    return conclude(&reasons, body);
}
