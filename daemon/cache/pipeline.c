#include "cache/pipeline.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cache/monitor.h"

enum { WRITE_SIZE = 128 << 10, READ_SIZE = 64 << 10, MAX_REPLY = 4096 };

struct pipeline {
    struct cache cache;
    struct monitor *monitor;
    struct memcached_facts facts;
    int fd;

    struct buf commands; /* ends with those not yet answered, which are `cache.backlog_size` bytes */
    struct buf keys;     /* ends with `cache.backlog_keys`; the value of each is the size of its command */
    struct buf input;
    size_t unwritten;     /* bytes at the end of `commands` */
    size_t write_at;      /* how many of those are worth a system call */
    uint64_t replied;     /* effects that have had their reply */
    uint64_t last_repair; /* the number of the latest delete that stands in for a refused value */
    int64_t heard_ms;     /* the last sign of life while a reply was due; 0 while none is */
    bool lost_in_flight;
};

static struct slice tail(const struct buf *buf, size_t size)
{
    return slice_after(buf_slice(buf), buf->size - size);
}

/* Moving the tail to the front costs little once it is a small part. */
static void keep_tail(struct buf *buf, size_t size)
{
    if (size <= buf->size / 4)
        buf_consume(buf, buf->size - size);
}

static void disconnect(struct pipeline *p, const struct error *problem)
{
    p->cache.problem = *problem;
    if (p->fd < 0)
        return;
    /* A reset drops what the kernel has not yet sent, which could otherwise arrive after newer writes. */
    setsockopt(p->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(p->fd);
    p->fd = -1;
    p->cache.up = false;
    p->lost_in_flight = p->lost_in_flight || p->cache.backlog_size > 0;
    p->input.size = 0;
    p->heard_ms = 0;
    monitor_want_connection(p->monitor);
}

static void lose(struct pipeline *p, const char *cause)
{
    struct error problem;
    error_set(&problem, ERROR_PASSING, "%s: %s", p->cache.address->text, cause);
    disconnect(p, &problem);
}

static void write_output(struct pipeline *p)
{
    ssize_t sent = send(p->fd, tail(&p->commands, p->unwritten).data, p->unwritten, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        lose(p, strerror(errno));
        return;
    }
    p->unwritten -= sent > 0 ? (size_t)sent : 0;
    p->write_at = p->unwritten + WRITE_SIZE;
}

static void enqueue(struct pipeline *p, const struct effect *effect)
{
    size_t before = p->commands.size;
    memcached_format(&p->commands, effect, &p->facts);
    size_t size = p->commands.size - before;
    struct effect note = {effect->op, effect->origin, .key = effect->key, .value = {(char *)&size, sizeof size}};
    effect_append(&p->keys, &note);
    p->cache.backlog_keys = tail(&p->keys, p->cache.backlog_keys.size + effect_size(&note));
    p->cache.backlog_size += size;
    p->unwritten += size;
    p->cache.sent++;
}

static void send_effect(struct cache *cache, const struct effect *effect)
{
    struct pipeline *p = (struct pipeline *)cache;
    if (effect->value.size < p->facts.max_item) {
        enqueue(p, effect);
    } else {
        struct effect removal = effect_as_delete(effect);
        cache->refused++;
        enqueue(p, &removal);
    }
    if (p->fd >= 0 && p->unwritten >= p->write_at)
        write_output(p);
}

static void flush(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    if (p->fd >= 0 && p->unwritten > 0)
        write_output(p);
}

/* A refused `replace` leaves the old value. Nothing counts as acknowledged until its delete has been. */
static void repair(struct pipeline *p, const struct effect *refused)
{
    struct buf key = {0}; /* `keys` may move */
    buf_add_slice(&key, refused->key);
    enqueue(p, &(struct effect){.op = EFFECT_DELETE, .origin = refused->origin, .key = buf_slice(&key)});
    buf_free(&key);
    p->last_repair = p->cache.sent;
    p->cache.refused++;
}

static bool take_reply(struct pipeline *p, struct slice line)
{
    struct slice rest = p->cache.backlog_keys;
    struct effect effect;
    size_t size;
    enum memcached_reply reply = memcached_judge(line);
    if (!effect_next(&rest, &effect) || reply == MEMCACHED_GARBLED ||
        (reply == MEMCACHED_REFUSED && effect.op == EFFECT_DELETE))
        return false;
    memcpy(&size, effect.value.data, sizeof size);
    p->cache.backlog_keys = rest;
    p->cache.backlog_size -= size;
    if (reply == MEMCACHED_REFUSED)
        repair(p, &effect);
    if (++p->replied >= p->last_repair)
        p->cache.acknowledged = p->replied;
    return true;
}

static void take_replies(struct pipeline *p)
{
    struct slice unread = buf_slice(&p->input);
    for (const char *end; (end = memchr(unread.data, '\n', unread.size));) {
        size_t size = (size_t)(end - unread.data);
        if (!take_reply(p, (struct slice){unread.data, size - (size > 0)})) {
            char cause[120];
            snprintf(cause, sizeof cause, "unexpected reply \"%.*s\"", size < 80 ? (int)size : 80, unread.data);
            lose(p, cause);
            return;
        }
        unread = slice_after(unread, size + 1);
    }
    buf_consume(&p->input, p->input.size - unread.size);
    if (p->input.size > MAX_REPLY)
        lose(p, "a reply has no end");
    /* A server refuses a large value before it has had all of it. */
    keep_tail(&p->commands, p->unwritten > p->cache.backlog_size ? p->unwritten : p->cache.backlog_size);
    keep_tail(&p->keys, p->cache.backlog_keys.size);
    p->cache.backlog_keys = tail(&p->keys, p->cache.backlog_keys.size);
}

static void read_input(struct pipeline *p)
{
    ssize_t got = recv(p->fd, buf_reserve(&p->input, READ_SIZE), READ_SIZE, 0);
    if (got > 0) {
        p->input.size += (size_t)got;
        p->heard_ms = 0;
        take_replies(p);
    } else if (got == 0 || errno != EAGAIN) {
        lose(p, got == 0 ? "the server closed the connection" : strerror(errno));
    } else if (p->cache.backlog_size > 0 && !p->heard_ms) {
        p->heard_ms = clock_ms();
    } else if (p->heard_ms && clock_ms() > p->heard_ms + LINK_TIMEOUT_MS) {
        lose(p, "the server does not answer");
    }
}

static void adopt(struct pipeline *p, int fd)
{
    p->fd = fd;
    p->cache.up = true;
    p->cache.may_reorder = p->cache.may_reorder || p->lost_in_flight;
    p->lost_in_flight = false;
    p->unwritten = p->cache.backlog_size;
    p->write_at = WRITE_SIZE;
}

static void serve(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    struct monitor_news news;
    if (monitor_take_news(p->monitor, &news)) {
        if (news.reachable && news.fd < 0 && news.facts.life != cache->life)
            lose(p, "the server was restarted, replaced or flushed"); /* the name may lead to another one now */
        if (news.reachable) {
            p->facts = news.facts;
            cache->life = news.facts.life;
        }
        if (news.fd >= 0)
            adopt(p, news.fd);
        if (!news.reachable)
            disconnect(p, &news.problem);
    }
    if (p->fd >= 0)
        read_input(p);
}

static void discard(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    buf_free(&p->commands);
    buf_free(&p->keys);
    cache->backlog_keys.size = cache->backlog_size = p->unwritten = 0;
    cache->acknowledged = p->replied = cache->sent;
}

static void close_cache(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    lose(p, "closed");
    monitor_stop(p->monitor);
    discard(cache);
    buf_free(&p->input);
    free(p);
}

struct cache *pipeline_open(const struct cache_config *config, size_t server, int bell)
{
    static const struct cache_driver driver = {send_effect, flush, serve, discard, close_cache};
    struct pipeline *p = xcalloc(1, sizeof *p);
    p->cache = (struct cache){&driver, config, .address = &config->servers.at[server]};
    p->facts.max_item = 1 << 20;
    p->fd = -1;
    p->write_at = WRITE_SIZE;
    p->monitor = monitor_start(p->cache.address, bell);
    return &p->cache;
}
