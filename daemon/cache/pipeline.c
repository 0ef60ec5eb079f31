#include "cache/pipeline.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "cache/monitor.h"

enum { WRITE_SIZE = 64 << 10, READ_SIZE = 64 << 10, MAX_REPLY = 4096 };

struct pipeline {
    struct cache cache;
    struct monitor *monitor;
    struct memcached_facts facts;
    int fd;

    struct buf queue; /* ends with the backlog */
    struct buf output, input;
    size_t written;       /* of `output` */
    size_t write_at;      /* the size of `output` that is worth a system call */
    uint64_t replied;     /* effects that have had their reply */
    uint64_t last_repair; /* the number of the latest delete that stands in for a refused value */
    int64_t heard_ms;     /* the last sign of life while a reply was due; 0 while none is */
    bool lost_in_flight;
};

static void set_backlog(struct pipeline *p, size_t size)
{
    p->cache.backlog = slice_after(buf_slice(&p->queue), p->queue.size - size);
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
    p->lost_in_flight = p->lost_in_flight || p->cache.backlog.size > 0;
    p->output.size = p->input.size = p->written = 0;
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
    ssize_t sent = send(p->fd, p->output.data + p->written, p->output.size - p->written, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        lose(p, strerror(errno));
        return;
    }
    p->written += sent > 0 ? (size_t)sent : 0;
    if (p->written >= p->output.size / 2) {
        buf_consume(&p->output, p->written);
        p->written = 0;
    }
    p->write_at = p->output.size + WRITE_SIZE;
}

static void enqueue(struct pipeline *p, const struct effect *effect)
{
    effect_append(&p->queue, effect);
    set_backlog(p, p->cache.backlog.size + effect_size(effect));
    p->cache.sent++;
    if (p->fd >= 0)
        memcached_format(&p->output, effect, &p->facts);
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
    if (p->fd >= 0 && p->output.size >= p->write_at)
        write_output(p);
}

static void flush(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    if (p->fd >= 0 && p->output.size > 0)
        write_output(p);
}

/* A refused `replace` leaves the old value. Nothing counts as acknowledged until its delete has been. */
static void repair(struct pipeline *p, const struct effect *refused)
{
    struct buf key = {0}; /* the queue may move */
    buf_add_slice(&key, refused->key);
    enqueue(p, &(struct effect){.op = EFFECT_DELETE, .origin = refused->origin, .key = buf_slice(&key)});
    buf_free(&key);
    p->last_repair = p->cache.sent;
    p->cache.refused++;
}

static bool take_reply(struct pipeline *p, struct slice line)
{
    struct slice rest = p->cache.backlog;
    struct effect effect;
    enum memcached_reply reply = memcached_judge(line);
    if (!effect_next(&rest, &effect) || reply == MEMCACHED_GARBLED ||
        (reply == MEMCACHED_REFUSED && effect.op == EFFECT_DELETE))
        return false;
    p->cache.backlog = rest;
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
    size_t backlog = p->cache.backlog.size;
    if (backlog <= p->queue.size / 2) {
        buf_consume(&p->queue, p->queue.size - backlog);
        set_backlog(p, backlog);
    }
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
    } else if (p->cache.backlog.size > 0 && !p->heard_ms) {
        p->heard_ms = clock_ms();
    } else if (p->heard_ms && clock_ms() > p->heard_ms + LINK_TIMEOUT_MS) {
        lose(p, "the server does not answer");
    }
}

static void adopt(struct pipeline *p, int fd)
{
    struct effect effect;
    p->fd = fd;
    p->cache.up = true;
    p->cache.may_reorder = p->cache.may_reorder || p->lost_in_flight;
    p->lost_in_flight = false;
    for (struct slice backlog = p->cache.backlog; effect_next(&backlog, &effect);)
        memcached_format(&p->output, &effect, &p->facts);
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
    buf_free(&p->queue);
    set_backlog(p, 0);
    cache->acknowledged = p->replied = cache->sent;
}

static void close_cache(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    lose(p, "closed");
    monitor_stop(p->monitor);
    buf_free(&p->queue);
    buf_free(&p->output);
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
