#include "endpoint.h"

#include <sys/un.h>

enum { DEFAULT_PORT = 11211, MAX_WEIGHT = 1000 };

static bool set_host(struct endpoint *endpoint, struct text host, size_t limit)
{
    if (host.size == 0 || host.size >= limit)
        return false;
    for (size_t i = 0; i < host.size; i++)
        if (!isgraph((uint8_t)host.data[i]))
            return false;
    memcpy(endpoint->host, host.data, host.size);
    return true;
}

static bool parse(struct text item, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){.weight = 1};
    if (item.size > 0 && item.data[0] == '/')
        return set_host(endpoint, item, sizeof(struct sockaddr_un){0}.sun_path);
    bool bracketed = item.size > 0 && item.data[0] == '[';
    struct text host = text_cut(&item, bracketed ? ']' : ':');
    if (bracketed) {
        host = (struct text){host.data + 1, host.size - 1};
        if (!item.data || text_cut(&item, ':').size > 0)
            return false;
    }
    endpoint->port = DEFAULT_PORT;
    return set_host(endpoint, host, sizeof endpoint->host) &&
           (!item.data || text_to_number(text_cut(&item, ':'), &endpoint->port)) &&
           (!item.data || text_to_number(item, &endpoint->weight)) && endpoint->port >= 1 && endpoint->port <= 65535 &&
           endpoint->weight >= 1 && endpoint->weight <= MAX_WEIGHT;
}

bool endpoint_next(struct text *list, struct endpoint *endpoint)
{
    struct text item = text_cut(list, ',');
    if (text_trim(*list).size == 0) /* after a trailing comma too */
        *list = (struct text){0};
    return parse(item, endpoint);
}

static const char *plain_host(const struct endpoint *endpoint)
{
    return strcasecmp(endpoint->host, "localhost") == 0 ? "127.0.0.1" : endpoint->host;
}

bool endpoint_same(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && (a->port ? strcasecmp : strcmp)(plain_host(a), plain_host(b)) == 0;
}
