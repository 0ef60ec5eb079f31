#include "cache/pipeline.h"

#include <errno.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/per_row.h"
#include "cache/monitor.h"
#include "cache/refill.h"
#include "cache/retries.h"

enum { WRITE_SIZE = 128 << 10, READ_SIZE = 64 << 10, MAX_REPLY = 64 << 10 };
enum { MAX_FRUITLESS = 3, LARGE_SIZE = 1 << 20 };

struct pipeline {
    struct cache cache;
    struct address address;
    const struct protocol *protocol;
    struct redirects redirects;
    struct monitor *monitor;
    struct server_info info;
    struct channel channel;

    struct backlog backlog;
    struct buf input;
    size_t write_at;  /* how many unwritten bytes are worth a system call */
    int64_t heard_ms; /* the last sign of life while a reply was due; 0 while none is */
    bool lost_in_flight;
    unsigned fruitless; /* connections in a row that were lost with the same command at the front */
    uint64_t stuck_at;
    size_t fatal_size; /* of the smallest value on which this server has hung up, or 0 */

    struct retries retries;
    struct refill refill;
};

static void show_backlog(struct pipeline *p)
{
    p->cache.backlog_size = p->backlog.size;
    p->cache.backlog_keys = backlog_ops(&p->backlog);
}

static void disconnect(struct pipeline *p, const struct error *problem)
{
    p->cache.problem = *problem;
    if (!p->cache.up)
        return;
    channel_abort(&p->channel);
    p->cache.up = false;
    p->lost_in_flight = p->lost_in_flight || p->backlog.size > 0;
    uint64_t front = backlog_lowest(&p->backlog);
    p->fruitless = front == UINT64_MAX ? 0 : front == p->stuck_at ? p->fruitless + 1 : 1;
    p->stuck_at = front;
    p->input.size = 0;
    p->heard_ms = 0;
    monitor_want_connection(p->monitor);
}

OUT_OF_LINE static void lose(struct pipeline *p, const char *cause)
{
    struct error problem;
    error_set(&problem, ERROR_TRANSIENT, "%s: %s", p->address.text, cause);
    disconnect(p, &problem);
}

static void flush(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    if (!cache->up || p->backlog.unwritten == 0)
        return;
    backlog_end_run(&p->backlog, p->protocol->end_of_run);
    show_backlog(p);
    ssize_t sent = channel_send(&p->channel, backlog_unwritten(&p->backlog));
    if (sent < 0 && errno != EAGAIN) {
        lose(p, strerror(errno));
        return;
    }
    p->backlog.unwritten -= sent > 0 ? (size_t)sent : 0;
    p->write_at = p->backlog.unwritten + WRITE_SIZE;
}

static void enqueue_command(struct pipeline *p, const struct command *command)
{
    if (command->replies > 0)
        backlog_end_run(&p->backlog, p->protocol->end_of_run);
    buf_add_slice(&p->backlog.wire, command->bytes);
    backlog_add(&p->backlog, command);
}

/* Only the newest operation may join a run, and only if its reply is not wanted. */
static void enqueue(struct pipeline *p, const struct cache_op *op, uint64_t number)
{
    struct server_info loud, *info = &p->info;
    if (number <= p->backlog.newest || op->value.size >= info->max_quiet || op->is_sampled) {
        backlog_end_run(&p->backlog, p->protocol->end_of_run);
        if (info->max_quiet > 0) {
            loud = *info;
            loud.max_quiet = 0;
            info = &loud;
        }
    }
    size_t before = p->backlog.wire.size;
    unsigned replies = p->protocol->format(&p->backlog.wire, p->cache.config, op, info);
    backlog_add(&p->backlog, &(struct command){*op, number, replies, {NULL, p->backlog.wire.size - before}});
}

static void note_growth(struct pipeline *p)
{
    show_backlog(p);
    if (p->backlog.unwritten >= p->write_at)
        flush(&p->cache);
}

PER_ROW void pipeline_send_op(struct cache *cache, const struct cache_op *op, uint64_t number)
{
    struct pipeline *p = (struct pipeline *)cache;
    if (op->value.size < p->info.max_item && (!p->fatal_size || op->value.size < p->fatal_size)) {
        enqueue(p, op, number);
    } else {
        struct cache_op removal = cache_op_as_delete(op);
        cache->refused++;
        enqueue(p, &removal, number);
    }
    note_growth(p);
}

PER_ROW static void send_op(struct cache *cache, const struct cache_op *op)
{
    pipeline_send_op(cache, op, ++cache->sent);
}

void pipeline_send_command(struct cache *cache, const struct command *command)
{
    enqueue_command((struct pipeline *)cache, command);
    note_growth((struct pipeline *)cache);
}

static void delete_instead(struct pipeline *p, const struct command *command, struct slice key)
{
    struct buf copy = {0}; /* the backlog may move */
    buf_add_slice(&copy, key);
    enqueue(p, &(struct cache_op){.verb = CACHE_DELETE, .route = command->op.route, .key = buf_slice(&copy)},
            command->number);
    buf_free(&copy);
}

static void note_fatal(struct pipeline *p, const struct command *command)
{
    enum { MAX_FRAMING = 1024 };
    size_t size = command->bytes.size - command->op.key.size - MAX_FRAMING;
    if (command->bytes.size > LARGE_SIZE && (!p->fatal_size || size < p->fatal_size))
        p->fatal_size = size;
}

static void set_aside(struct pipeline *p, const struct command *command, struct slice answer)
{
    struct slice gist = reply_gist(answer);
    error_set(&p->cache.problem, ERROR_TRANSIENT, "%s refuses deletes: %.*s", p->address.text, SLICE_ARGS(gist));
    retries_add(&p->retries, command, clock_ms());
}

static void request_refill(struct pipeline *p, const struct command *command, const struct reply *reply)
{
    struct error problem;
    struct slice gist = reply_gist(reply->text);
    error_set(&problem, ERROR_TRANSIENT, "%s left a shared structure incomplete: %.*s%s", p->address.text,
              SLICE_ARGS(gist),
              reply->kind == REPLY_WRONG_TYPE ? "; does another rule, or the application, write that key?"
              : slice_starts(gist, slice_of("NOPERM"))
                  ? "; the user's ACL needs +eval +exists, and the rule's commands and keys"
                  : "");
    refill_request(&p->refill, command->number, &problem, clock_ms());
}

/* The command has left the backlog. A redirected one must not undo a later one that this server has accepted. */
OUT_OF_LINE static void handle_failure(struct pipeline *p, const struct command *command, const struct reply *reply)
{
    struct member member = member_split(command->op.key);
    if ((reply->kind == REPLY_MOVED || reply->kind == REPLY_ASK) && p->redirects.take) {
        if (!backlog_supersedes(&p->backlog, command))
            p->redirects.take(p->redirects.context, &p->cache, command, reply->kind == REPLY_MOVED, reply->text);
    } else if (reply->kind == REPLY_ABSENT) {
        cache_op_append(&p->cache.homeless, &(struct cache_op){.route = command->op.route, .key = command->op.key});
    } else if (reply->kind == REPLY_WRONG_TYPE) {
        request_refill(p, command, reply);
        delete_instead(p, command, member.key);
    } else if (command->op.verb != CACHE_DELETE && command->op.verb != CACHE_ANNOUNCE) {
        bool is_fill = command->op.verb == CACHE_FILL;
        p->cache.refused++;
        if (slice_starts(reply->text, slice_of("ERR Protocol error")))
            note_fatal(p, command);
        if (member.structure || is_fill)
            request_refill(p, command, reply);
        if (!is_fill)
            delete_instead(p, command, command->op.verb == CACHE_REPLACE ? member.key : command->op.key);
    } else {
        set_aside(p, command, reply->text);
    }
}

/* The size of all of a command's replies, or 0 if some are yet to come. The first that is not done decides, or else the
 * first. */
static size_t read_replies(const struct pipeline *p, struct slice input, unsigned count, struct reply *decisive)
{
    size_t size = 0;
    *decisive = (struct reply){.kind = REPLY_DONE};
    for (struct reply reply; count > 0 && decisive->kind != REPLY_GARBLED; count--) {
        size_t step = p->protocol->read_reply(slice_after(input, size), &reply);
        if (step == 0)
            return 0;
        if (size == 0 || reply.kind == REPLY_GARBLED || (decisive->kind == REPLY_DONE && reply.kind != REPLY_DONE))
            *decisive = reply;
        size += step;
    }
    return size;
}

static void take_reply(struct pipeline *p, const struct command *command, struct reply *reply)
{
    bool ends_run = reply->kind == REPLY_END_OF_RUN;
    if (ends_run && (command->replies > 0 || !backlog_pop_run(&p->backlog))) {
        reply->kind = REPLY_GARBLED;
    } else if (command->replies == 0) {
        p->cache.refused += reply->kind == REPLY_REFUSED;
    } else if (reply->kind != REPLY_GARBLED) {
        backlog_pop(&p->backlog);
        if (reply->kind != REPLY_DONE)
            handle_failure(p, command, reply);
        else if (command->op.is_sampled)
            cache_add_answer(&p->cache, command->op.route, reply->found_key);
    }
}

PER_ROW OUT_OF_LINE static void take_replies(struct pipeline *p)
{
    struct slice unread = buf_slice(&p->input);
    struct command command;
    struct reply reply = {.kind = REPLY_DONE};
    for (size_t size; backlog_front(&p->backlog, &command) &&
                      (size = read_replies(p, unread, command.replies ? command.replies : 1, &reply));) {
        take_reply(p, &command, &reply);
        if (reply.kind == REPLY_GARBLED)
            break;
        unread = slice_after(unread, size);
    }
    if (reply.kind == REPLY_GARBLED || unread.size > (p->backlog.size ? MAX_REPLY : 0)) {
        char cause[200];
        struct slice gist = reply_gist_if_error(unread);
        snprintf(cause, sizeof cause, "unexpected reply \"%.*s\"", SLICE_ARGS(gist));
        lose(p, cause);
        return;
    }
    buf_consume(&p->input, p->input.size - unread.size);
    backlog_compact(&p->backlog);
}

/* Returns true if there may be more to read. */
static bool read_input(struct pipeline *p)
{
    ssize_t got = channel_receive(&p->channel, buf_reserve(&p->input, READ_SIZE), READ_SIZE);
    if (got > 0) {
        p->input.size += (size_t)got;
        p->heard_ms = 0;
        take_replies(p);
    } else if (got == 0 || errno != EAGAIN) {
        lose(p, got == 0 ? "the server closed the connection" : strerror(errno));
    } else if (p->backlog.size > 0 && !p->heard_ms) {
        p->heard_ms = clock_ms();
    } else if (p->heard_ms && clock_ms() > p->heard_ms + CHANNEL_TIMEOUT_MS) {
        lose(p, "the server does not answer");
    }
    return got == READ_SIZE;
}

/* Some servers hang up on a value that is too large, and one that has been replaced may not know quiet commands. */
static void drop_what_cannot_land(struct pipeline *p)
{
    bool drops_large = p->fruitless >= MAX_FRUITLESS, drops_quiet = p->info.max_quiet == 0;
    struct buf queue = {0};
    struct command command;
    backlog_move(&p->backlog, &queue);
    for (struct slice rest = buf_slice(&queue); command_next(&rest, &command);) {
        bool is_large = drops_large && command.bytes.size > LARGE_SIZE, is_quiet = drops_quiet && command.replies == 0;
        p->cache.refused += is_large;
        p->cache.lacks_values = p->cache.lacks_values || is_quiet;
        if (is_large)
            note_fatal(p, &command);
        if (is_large || is_quiet)
            delete_instead(p, &command, command.op.key);
        else
            enqueue_command(p, &command);
    }
    buf_free(&queue);
}

static void take_event(struct pipeline *p, const struct monitor_event *event)
{
    struct cache *cache = &p->cache;
    if (!event->reachable) {
        disconnect(p, &event->problem);
        return;
    }
    enum cache_change change = identity_compare(cache->config, &cache->identity, &event->info.identity);
    if (event->channel.fd < 0 && change == CHANGE_REPLACED)
        lose(p, "the server was restarted or replaced"); /* the name may lead to another one now */
    if (event->info.unlistable && !cache->unlistable)
        log_info("cache \"%s\": %s %s, so its keys cannot be listed; a resync reaches only the keys of existing rows",
                 cache->config->name, p->address.text, event->info.unlistable);
    p->fatal_size = change == CHANGE_REPLACED ? 0 : p->fatal_size;
    p->info = event->info;
    cache->identity = event->info.identity;
    cache->change = change_max(cache->change, change);
    cache->unlistable = event->info.unlistable != NULL;
    if (event->channel.fd < 0)
        return;
    p->channel = event->channel;
    cache->up = true;
    cache->problem.text[0] = '\0';
    cache->may_reorder = cache->may_reorder || p->lost_in_flight;
    p->lost_in_flight = false;
    drop_what_cannot_land(p);
    p->write_at = WRITE_SIZE;
}

/* Once the deletes have gone through, the keys that they took, and the values refused with them, are still wanted. */
static void retry(struct pipeline *p)
{
    struct command command;
    struct buf *waiting = &p->retries.commands;
    if (waiting->size > CACHE_MAX_UNDELIVERED) {
        buf_free(waiting);
        p->cache.lost_ops = true;
    }
    if (!p->cache.up || !p->retries.highest)
        return;
    if (retries_are_due(&p->retries, backlog_lowest(&p->backlog), clock_ms())) {
        for (struct slice rest = buf_slice(waiting); command_next(&rest, &command);)
            enqueue_command(p, &command);
        buf_free(waiting);
    }
    if (retries_conclude(&p->retries, pipeline_lowest(&p->cache))) {
        p->cache.problem.text[0] = '\0';
        p->cache.lacks_values = true;
    }
}

/* A prefill of a server that is still full would only have more members refused, and so removed. */
static void refill(struct pipeline *p)
{
    if (!p->cache.up || !p->refill.lowest)
        return;
    if (!p->info.is_full && p->retries.commands.size == 0 && refill_take(&p->refill, clock_ms())) {
        p->cache.problem.text[0] = '\0';
        p->cache.lacks_values = true;
    } else if (!p->cache.problem.text[0]) {
        p->cache.problem = p->refill.problem;
    }
}

uint64_t pipeline_lowest(const struct cache *cache)
{
    const struct pipeline *p = (const struct pipeline *)cache;
    uint64_t lowest = backlog_lowest(&p->backlog);
    if (p->refill.lowest && p->refill.lowest < lowest)
        lowest = p->refill.lowest;
    return retries_lowest(&p->retries) < lowest ? retries_lowest(&p->retries) : lowest;
}

static void serve(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    struct monitor_event event;
    if (monitor_take_event(p->monitor, &event))
        take_event(p, &event);
    while (cache->up && read_input(p))
        continue;
    refill(p);
    retry(p);
    show_backlog(p);
    cache_acknowledge_below(cache, pipeline_lowest(cache));
}

const struct server_info *pipeline_server_info(const struct cache *cache)
{
    return &((const struct pipeline *)cache)->info;
}

void pipeline_evacuate(struct cache *cache, struct buf *queue)
{
    struct pipeline *p = (struct pipeline *)cache;
    buf_add_slice(queue, buf_slice(&p->retries.commands));
    buf_free(&p->retries.commands);
    backlog_move(&p->backlog, queue);
    show_backlog(p);
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    const struct pipeline *p = (const struct pipeline *)cache;
    if (!cache->up || (p->backlog.size == 0 && p->backlog.unwritten == 0))
        return 0;
    *sockets = (struct pollfd){p->channel.fd, .events = p->backlog.unwritten > 0 ? POLLIN | POLLOUT : POLLIN};
    return 1;
}

static void discard(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    backlog_free(&p->backlog);
    buf_free(&p->retries.commands);
    p->refill.lowest = 0;
    show_backlog(p);
    cache->acknowledged = cache->sent;
}

static void close_cache(struct cache *cache)
{
    struct pipeline *p = (struct pipeline *)cache;
    lose(p, "closed");
    monitor_stop(p->monitor);
    discard(cache);
    buf_free(&p->input);
    cache_free_events(cache);
    free(p);
}

struct cache *pipeline_open(const struct cache_setup *setup, const struct protocol *protocol,
                            const struct address *address, int wakeup, const struct redirects *redirects)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets, discard, close_cache};
    struct pipeline *p = xcalloc(1, sizeof *p);
    p->address = *address;
    p->cache = (struct cache){&driver, setup->config, .address = &p->address};
    p->protocol = protocol;
    p->redirects = redirects ? *redirects : (struct redirects){0};
    p->info.max_item = setup->config->kind == CACHE_REDIS ? SIZE_MAX : 1 << 20;
    p->channel.fd = -1;
    p->write_at = WRITE_SIZE;
    p->monitor = monitor_start(setup, protocol, &p->address, wakeup);
    return &p->cache;
}
