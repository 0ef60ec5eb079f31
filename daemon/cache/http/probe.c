#include "cache/http/probe.h"

#include <errno.h>
#include <netdb.h>

/* An idle connection that has anything to read has been closed, or will be. */
static bool is_open(struct link *link, struct error *error)
{
    return (channel_receive(&link->channel, &(char){0}, 1) < 0 && errno == EAGAIN) ||
           FAIL(error, "%s closed the connection", link->address.text);
}

static bool probe(struct link *link, struct server_info *info, struct error *error)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    return is_open(link, error) && (address_is_socket(&link->address) ||
                                    (getpeername(link->channel.fd, (struct sockaddr *)&peer, &size) == 0 &&
                                     getnameinfo((struct sockaddr *)&peer, size, info->peer, sizeof info->peer, NULL, 0,
                                                 NI_NUMERICHOST) == 0) ||
                                    FAIL(error, "%s closed the connection", link->address.text));
}

const struct protocol HTTP_PROBE = {.connect = link_open, .probe = probe, .ping = is_open};
