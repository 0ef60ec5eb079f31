#include "cache/protocol.h"

#include "base/alloc.h"

const struct server_info PROXY_INFO = {IDENTITY_OPAQUE, .max_item = SIZE_MAX, .proxy = true,
                                       .unlistable = "is a proxy"};

const struct protocol *protocol_of(const struct cache_config *config)
{
    return config->kind == CACHE_REDIS ? &REDIS_PROTOCOL : &MEMCACHED_PROTOCOL;
}

bool protocol_reach(struct link *link, const struct cache_setup *setup, const struct address *address,
                    struct server_info *info, struct error *error)
{
    return protocol_reach_in(protocol_of(setup->config), link, setup, address, info, error);
}

/* twemproxy hangs up on a probe. So could a server that is restarting, but hardly twice, with a ping after each. */
bool protocol_reach_in(const struct protocol *protocol, struct link *link, const struct cache_setup *setup,
                       const struct address *address, struct server_info *info, struct error *error)
{
    enum { HANG_UPS_OF_A_PROXY = 2 };
    for (int hang_ups = setup->config->proxy ? HANG_UPS_OF_A_PROXY : 0;; hang_ups++) {
        link_close(link);
        if (!protocol->connect(link, setup, address, error) || !protocol->ping(link, error))
            return false;
        if (hang_ups == HANG_UPS_OF_A_PROXY) {
            *info = PROXY_INFO;
            return true;
        }
        bool probed = protocol->probe(link, info, error);
        if (probed || !link->hung_up)
            return probed;
    }
}

bool protocol_check(const struct protocol *protocol, struct link *link, struct server_info *info, struct error *error)
{
    return info->proxy ? protocol->ping(link, error) : protocol->probe(link, info, error);
}

struct slice reply_gist(struct slice text)
{
    enum { LONGEST = 120 };
    size_t size = 0;
    while (size < text.size && size < LONGEST && text.data[size] >= ' ' && !strchr(",\"`", text.data[size]) &&
           !slice_starts(slice_after(text, size), slice_of("access the '")))
        size++;
    return (struct slice){text.data, size};
}

struct slice reply_gist_if_error(struct slice text)
{
    static const char *const starts[] = {"ERROR", "CLIENT_ERROR ", "SERVER_ERROR ", "BUSY ",
                                         "-ERR ", "-NOAUTH ",      "HTTP/"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (slice_starts(text, slice_of(starts[i])))
            return reply_gist(text);
    return slice_of("something malformed");
}
