#include "cache/fetch_rounds.h"

enum { GROUP_KEYS = 100, MAX_GROUPS = 8, MAX_SMALL_ANSWERS = 256 << 10 };
/* A round's commands have to fit in the sockets, as memcached stops reading while its answers are not being read. */
enum { MAX_REQUEST = 32 << 10 };

/* Moves on to the next group, if that starts before `end`. */
static bool next_group(struct fetch_group *group, size_t end)
{
    if (group->to >= end)
        return false;
    group->from = group->to;
    group->to = end - group->from > GROUP_KEYS ? group->from + GROUP_KEYS : end;
    return true;
}

bool fetch_in_rounds(struct link *link, const struct fetch *fetch, group_ask_fn *ask, group_read_fn *read,
                     void *context, struct error *error)
{
    struct fetch_group asked = {fetch, .context = context}, answered = asked;
    struct buf request = {0};
    bool going = true;
    for (size_t groups = 1; going && asked.to < fetch->count;) {
        uint64_t received = link->received;
        request.size = 0;
        for (size_t i = 0; i < groups && request.size < MAX_REQUEST && next_group(&asked, fetch->count); i++)
            ask(&request, link->setup->config, &asked);
        going = link_write(link, buf_slice(&request), error);
        while (going && next_group(&answered, asked.to))
            going = read(link, &answered, error);
        groups = link->received - received > MAX_SMALL_ANSWERS ? 1 : groups < MAX_GROUPS ? groups * 2 : groups;
    }
    buf_free(&request);
    return going;
}
