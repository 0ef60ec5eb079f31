#include "base/net.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/wait.h"

bool address_parse(struct address *address, const char *text, unsigned default_port, struct error *error)
{
    const char *host = text, *end = strchr(text, ':'), *rest;
    if (strchr(text, '@')) /* a URL, perhaps with a password, so it is not quoted */
        return MISCONFIGURED(error, "this is not an address: write host:port, with no user or password");
    if (text[0] == '[' && strchr(text, ']')) {
        host = text + 1;
        end = strchr(text, ']');
        rest = end + 1;
    } else {
        if (!end || end != strrchr(text, ':')) /* no port, or a bare IPv6 address */
            end = text + strlen(text);
        rest = end;
    }
    unsigned long port = default_port;
    if (*rest == ':') {
        char *stop;
        port = strtoul(rest + 1, &stop, 10);
        rest = stop;
    }
    int length = (int)(end - host);
    if (*rest || port < 1 || port > 65535 || length == 0 || length >= (int)sizeof address->host ||
        strpbrk(text, " /") || *host == '[')
        return MISCONFIGURED(error, "\"%s\" is not an address: write host:port, with a port from 1 to 65535", text);
    snprintf(address->host, sizeof address->host, "%.*s", length, host);
    address->port = (unsigned)port;
    snprintf(address->text, sizeof address->text, strchr(address->host, ':') ? "[%.*s]:%lu" : "%.*s:%lu", length, host,
             port);
    return true;
}

bool address_of_socket(struct address *address, const char *path, struct error *error)
{
    *address = (struct address){0};
    if (strlen(path) >= sizeof(struct sockaddr_un){0}.sun_path)
        return MISCONFIGURED(error, "the socket's path %s is too long: move it", path);
    snprintf(address->host, sizeof address->host, "%s", path);
    snprintf(address->text, sizeof address->text, "%s", path);
    return true;
}

static struct addrinfo *resolve(const struct address *address, struct error *error)
{
    char port[12];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
    int status = getaddrinfo(address->host, port, &hints, &found);
    if (status == 0)
        return found;
    error_set(error, ERROR_TRANSIENT, "cannot resolve %s: %s", address->host, gai_strerror(status));
    return NULL;
}

static int open_socket(const struct addrinfo *target, int level, int option)
{
    int on = 1, fd = socket(target->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        setsockopt(fd, level, option, &on, sizeof on);
    return fd;
}

int net_listen(const struct address *address, struct error *error)
{
    struct addrinfo *found = resolve(address, error);
    if (!found)
        return -1;
    int fd = open_socket(found, SOL_SOCKET, SO_REUSEADDR);
    if (fd < 0 || bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        error_set(error, ERROR_REFUSED, "cannot listen on %s: %s%s", address->text, strerror(errno),
                  errno == EADDRINUSE ? "; stop the program that has this port, or choose another" : "");
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

/* Returns 0 or an errno value. */
static int finish_connect(int fd, const struct addrinfo *target, int timeout_ms)
{
    if (connect(fd, target->ai_addr, target->ai_addrlen) != 0 && errno != EINPROGRESS)
        return errno;
    if (!wait_fd(fd, POLLOUT, timeout_ms))
        return ETIMEDOUT;
    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    return failure;
}

static int connect_to_any(const struct addrinfo *targets, const struct address *address, int timeout_ms,
                          struct error *error)
{
    for (const struct addrinfo *target = targets; target; target = target->ai_next) {
        int fd = open_socket(target, IPPROTO_TCP, TCP_NODELAY);
        int failure = fd < 0 ? errno : finish_connect(fd, target, timeout_ms);
        if (!failure)
            return fd;
        error_set(error, ERROR_TRANSIENT, "cannot connect to %s: %s", address->text, strerror(failure));
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

int net_connect(const struct address *address, int timeout_ms, struct error *error)
{
    if (address_is_socket(address)) {
        struct sockaddr_un path = {.sun_family = AF_UNIX};
        memcpy(path.sun_path, address->host, sizeof path.sun_path - 1);
        struct addrinfo target = {.ai_family = AF_UNIX, .ai_addr = (struct sockaddr *)&path, .ai_addrlen = sizeof path};
        return connect_to_any(&target, address, timeout_ms, error);
    }
    struct addrinfo *found = resolve(address, error);
    int fd = connect_to_any(found, address, timeout_ms, error);
    if (found)
        freeaddrinfo(found);
    return fd;
}
