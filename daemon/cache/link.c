#include "cache/link.h"

#include <errno.h>
#include <poll.h>

#include "base/wait.h"

enum { READ_SIZE = 1 << 16, MAX_LINE = 1 << 16, MAX_READ = 1 << 30 };

bool link_open(struct link *link, const struct cache_setup *setup, const struct address *address, struct error *error)
{
    *link = (struct link){setup, *address, .timeout_ms = CHANNEL_TIMEOUT_MS};
    return channel_open(&link->channel, setup, address, error);
}

void link_close(struct link *link)
{
    channel_close(&link->channel);
    link->consumed = 0;
    buf_free(&link->input);
}

/* After a call that moved nothing: waits if that is all it takes. */
static bool await(struct link *link, ssize_t result, short events, struct error *error)
{
    link->hung_up = result == 0 || errno == ECONNRESET || errno == EPIPE;
    if (link->hung_up)
        return FAIL(error, "%s closed the connection", link->address.text);
    if (errno != EAGAIN)
        return FAIL(error, "%s: %s", link->address.text, strerror(errno));
    return wait_fd(link->channel.fd, events, link->timeout_ms) || FAIL(error, "%s does not answer", link->address.text);
}

bool link_write(struct link *link, struct slice bytes, struct error *error)
{
    while (bytes.size > 0) {
        ssize_t sent = channel_send(&link->channel, bytes);
        if (sent > 0)
            bytes = slice_after(bytes, (size_t)sent);
        else if (!await(link, sent, POLLOUT, error))
            return false;
    }
    return true;
}

struct slice link_unread(const struct link *link)
{
    return slice_after(buf_slice(&link->input), link->consumed);
}

bool link_read_more(struct link *link, struct error *error)
{
    if (link->consumed > 0)
        buf_consume(&link->input, link->consumed);
    link->consumed = 0;
    ssize_t got = channel_receive(&link->channel, buf_reserve(&link->input, READ_SIZE), READ_SIZE);
    if (got <= 0)
        return await(link, got, POLLIN, error);
    link->input.size += (size_t)got;
    link->received += (size_t)got;
    return true;
}

bool link_unexpected(const struct link *link, const char *what, struct slice answer, struct error *error)
{
    enum { LONGEST = 120 };
    return FAIL(error, "%s answered \"%.*s\" to %s", link->address.text,
                answer.size < LONGEST ? (int)answer.size : LONGEST, answer.data, what);
}

bool link_read_line(struct link *link, struct slice *line, struct error *error)
{
    for (;;) {
        struct slice unread = link_unread(link);
        char *end = memchr(unread.data, '\n', unread.size);
        if (end) {
            link->consumed += (size_t)(end - unread.data) + 1;
            end -= end > unread.data && end[-1] == '\r';
            *end = '\0';
            *line = (struct slice){unread.data, (size_t)(end - unread.data)};
            return true;
        }
        if (unread.size > MAX_LINE)
            return FAIL(error, "%s sent a line without an end: is it a cache?", link->address.text);
        if (!link_read_more(link, error))
            return false;
    }
}

bool link_read(struct link *link, size_t size, struct slice *bytes, struct error *error)
{
    if (size > MAX_READ)
        return FAIL(error, "%s announced a value of %zu bytes", link->address.text, size);
    while (link->input.size - link->consumed < size)
        if (!link_read_more(link, error))
            return false;
    *bytes = (struct slice){buf_slice(&link->input).data + link->consumed, size};
    link->consumed += size;
    return true;
}
