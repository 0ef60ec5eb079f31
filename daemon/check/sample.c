#include "check/sample.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cache/browse.h"
#include "cache/link.h"

struct taking {
    struct sample *sample;
    int64_t until_ms;
    bool has_enough;
};

static bool keep(void *context, struct slice key)
{
    struct taking *taking = context;
    struct sample *sample = taking->sample;
    struct buf copy = {0};
    if (!slice_has(key, '\0')) {
        buf_add_slice(&copy, key);
        *APPEND(sample->keys.at, sample->keys.count) = (char *)buf_text(&copy);
    }
    taking->has_enough = sample->keys.count >= sample->max_keys || clock_ms() >= taking->until_ms;
    return !taking->has_enough;
}

static bool wants_no_members(void *context, struct slice key, enum structure structure)
{
    (void)context, (void)key, (void)structure;
    return false;
}

/* An HTTP cache is only connected to: any request would purge something. */
static bool reach(struct sample *sample)
{
    struct link link = LINK_CLOSED;
    if (cache_can(sample->server.setup->config)->holds_values)
        return browse_can_list(sample->server, &sample->is_listable, &sample->error);
    bool reached = link_open(&link, sample->server.setup, cache_server_address(sample->server), &sample->error);
    link_close(&link);
    return reached;
}

/* A listing can be slow with no fault: a prefix may leave few of many keys, and memcached runs one crawl at a time. */
void sample_take(void *context)
{
    struct sample *sample = context;
    if (!reach(sample))
        return;
    struct taking taking = {sample, .until_ms = clock_ms() + sample->listing_ms};
    bool listed = !sample->is_listable ||
                  browse_list(sample->server, &(struct lister){keep, wants_no_members, &taking}, &sample->error) ||
                  taking.has_enough;
    sample->is_late = !listed && clock_ms() >= taking.until_ms;
    if (listed || sample->is_late)
        sample->error.text[0] = '\0';
}

void sample_free(struct sample *sample)
{
    free_strings(sample->keys.at, sample->keys.count);
}
