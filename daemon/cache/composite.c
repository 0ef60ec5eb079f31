#include "cache/composite.h"

void composite_serve_part(struct cache *whole, struct cache *part, struct buf *overtaken)
{
    part->driver->serve(part);
    if (part->may_reorder)
        buf_add_slice(overtaken, part->backlog_keys);
    whole->may_reorder = whole->may_reorder || part->may_reorder;
    whole->lacks_values = whole->lacks_values || part->lacks_values;
    whole->lost_ops = whole->lost_ops || part->lost_ops;
    whole->refused += part->refused;
    buf_add_slice(&whole->homeless, buf_slice(&part->homeless));
    buf_add_slice(&whole->answers, buf_slice(&part->answers));
    part->may_reorder = part->lacks_values = part->lost_ops = false;
    part->refused = 0;
    cache_free_events(part);
}

void composite_show_part(struct cache *whole, struct cache *part)
{
    whole->up = part->up;
    whole->problem = part->problem;
    whole->unlistable = part->unlistable;
    whole->identity = part->identity;
    whole->change = change_max(whole->change, part->change);
    part->change = CHANGE_NONE;
}
