#include "cache/redis/cluster.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "cache/composite.h"
#include "cache/pipeline.h"
#include "cache/protocol.h"
#include "cache/redis/poller.h"

/* A command to send again, and to which node for this once, if any. */
struct redo {
    struct command command;
    struct buf stored; /* what it borrows */
    struct cache *asked;
};

struct node {
    struct cache *cache;
    bool was_master; /* in a topology, not only in a redirect */
};

struct cluster {
    struct cache cache;
    const struct cache_setup *setup;
    int wakeup;
    struct cluster_poller *poller;
    struct node *nodes;
    size_t node_count;
    struct cache *owners[SLOT_COUNT]; /* NULL until the first topology */
    struct identity *masters;         /* as they were when all were last up */
    size_t master_count;

    struct topology *next; /* to take up in the pause */
    struct redo *redos;
    size_t redo_count;
    bool awaits_asks;
    struct buf waiting; /* commands */
    struct buf scratch, overtaken;
};

static bool is_paused(const struct cluster *c)
{
    return !c->owners[0] || c->next || c->redo_count > 0 || c->awaits_asks;
}

static void add_redo(struct cluster *c, const struct command *command, struct cache *asked)
{
    struct redo *redo = APPEND(c->redos, c->redo_count);
    command_append(&redo->stored, command);
    command_next(&(struct slice){redo->stored.data, redo->stored.size}, &redo->command);
    redo->asked = asked;
}

static void take_redirect(void *context, const struct cache *node, const struct command *command, bool for_good,
                          struct slice answer);

static struct cache *node_at(struct cluster *c, const struct address *address)
{
    for (size_t i = 0; i < c->node_count; i++)
        if (strcmp(c->nodes[i].cache->address->text, address->text) == 0)
            return c->nodes[i].cache;
    struct cache *node =
        pipeline_open(c->setup, &REDIS_PROTOCOL, address, c->wakeup, &(struct redirects){take_redirect, c});
    APPEND(c->nodes, c->node_count)->cache = node;
    return node;
}

/* The pause has begun by the time anything reads the slot's new owner. */
static void take_redirect(void *context, const struct cache *node, const struct command *command, bool for_good,
                          struct slice answer)
{
    struct cluster *c = context;
    struct address address;
    const char *space = memrchr(answer.data, ' ', answer.size);
    struct slice written = slice_after(answer, (size_t)(space - answer.data) + 1);
    struct cache *named = topology_parse_address(written, node->address, &address) ? node_at(c, &address) : NULL;
    if (named && for_good)
        c->owners[topology_slot(c->cache.config, command->op.key)] = named;
    add_redo(c, command, for_good ? NULL : named);
}

/* A node that has only just been named is about to come up, and is waited for. */
static bool is_live(const struct cache *node)
{
    return node->up || !node->problem.text[0];
}

/* What is parked for a dead master must not hold up the others, so it is no part of the cluster's backlog. */
static size_t counted_backlog(const struct cluster *c, const struct cache *node)
{
    return is_live(node) || !c->cache.partly_up ? node->backlog_size : 0;
}

static void route(struct cluster *c, const struct command *command)
{
    struct cache *node = c->owners[topology_slot(c->cache.config, command->op.key)];
    size_t before = counted_backlog(c, node);
    pipeline_send_command(node, command);
    c->cache.backlog_size += counted_backlog(c, node) - before;
}

static void send_op(struct cache *cache, const struct cache_op *op)
{
    struct cluster *c = (struct cluster *)cache;
    buf_reset(&c->scratch);
    unsigned replies = REDIS_PROTOCOL.format(&c->scratch, cache->config, op, NULL);
    struct command command = {*op, ++cache->sent, replies, buf_slice(&c->scratch)};
    size_t before = c->waiting.size;
    if (is_paused(c))
        command_append(&c->waiting, &command);
    else
        route(c, &command);
    cache->backlog_size += c->waiting.size - before;
}

static void flush(struct cache *cache)
{
    struct cluster *c = (struct cluster *)cache;
    cache->backlog_size = c->waiting.size;
    for (size_t i = 0; i < c->node_count; i++) {
        c->nodes[i].cache->driver->flush(c->nodes[i].cache);
        cache->backlog_size += counted_backlog(c, c->nodes[i].cache);
    }
}

static void evacuate(struct cluster *c, struct cache *node)
{
    struct buf queue = {0};
    struct command command;
    pipeline_evacuate(node, &queue);
    for (struct slice rest = buf_slice(&queue); command_next(&rest, &command);)
        if (command.op.key.size > 0) /* not an ASKING */
            add_redo(c, &command, NULL);
    buf_free(&queue);
}

static bool is_asked(const struct cluster *c, const struct cache *node)
{
    for (size_t i = 0; i < c->redo_count; i++)
        if (c->redos[i].asked == node)
            return true;
    return false;
}

/* What a dead master has yet to do may now be another's. */
static void take_up_topology(struct cluster *c)
{
    struct cache **masters = xcalloc(c->next->master_count, sizeof *masters);
    for (size_t i = 0; i < c->next->master_count; i++)
        masters[i] = node_at(c, &c->next->masters[i]);
    for (size_t slot = 0; slot < SLOT_COUNT; slot++)
        c->owners[slot] = masters[c->next->owners[slot]];
    for (size_t i = c->node_count; i-- > 0;) {
        struct cache *node = c->nodes[i].cache;
        bool is_master = false;
        for (size_t j = 0; j < c->next->master_count; j++)
            is_master = is_master || masters[j] == node;
        bool needed = is_master || is_asked(c, node) || (node->up && !c->nodes[i].was_master);
        c->nodes[i].was_master = is_master;
        if (!node->up || !needed)
            evacuate(c, node);
        if (!needed) {
            node->driver->close(node);
            c->nodes[i] = c->nodes[--c->node_count];
        }
    }
    free(masters);
    topology_free(c->next);
    c->next = NULL;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t x = ((const struct redo *)a)->command.number, y = ((const struct redo *)b)->command.number;
    return (x > y) - (x < y);
}

static void send_redo(struct cluster *c, const struct redo *redo)
{
    struct command asking = {{.verb = CACHE_ANNOUNCE}, redo->command.number, 1, slice_of("*1\r\n$6\r\nASKING\r\n")};
    if (redo->asked) {
        pipeline_send_command(redo->asked, &asking);
        pipeline_send_command(redo->asked, &redo->command);
    } else {
        route(c, &redo->command);
    }
}

static void forget_redos(struct cluster *c)
{
    while (c->redo_count > 0)
        buf_free(&c->redos[--c->redo_count].stored);
}

/*
 * The waiting commands stay back until those that were sent on with ASKING have been answered. One for the same key
 * would go to the slot's owner, which may by then be that very node, or not be, and so could overtake.
 */
static void end_pause(struct cluster *c)
{
    struct command command;
    c->awaits_asks = false;
    if (c->next)
        take_up_topology(c);
    if (c->redo_count > 0)
        qsort(c->redos, c->redo_count, sizeof *c->redos, compare_numbers);
    for (size_t i = 0; i < c->redo_count; i++) {
        send_redo(c, &c->redos[i]);
        c->awaits_asks = c->awaits_asks || c->redos[i].asked;
    }
    forget_redos(c);
    if (c->awaits_asks)
        return;
    for (struct slice rest = buf_slice(&c->waiting); command_next(&rest, &command);)
        route(c, &command);
    buf_reset(&c->waiting);
}

static bool all_have_answered(const struct cluster *c)
{
    for (size_t i = 0; i < c->node_count; i++)
        if (is_live(c->nodes[i].cache) && c->nodes[i].cache->backlog_size > 0)
            return false;
    return true;
}

static void sum_up(struct cluster *c)
{
    struct cache *cache = &c->cache;
    cache->backlog_size = c->waiting.size;
    cache->up = c->owners[0] != NULL;
    cache->partly_up = false;
    for (size_t i = 0; i < c->node_count; i++)
        cache->partly_up = cache->partly_up || c->nodes[i].cache->up;
    for (size_t i = 0; i < c->node_count; i++) {
        struct cache *node = c->nodes[i].cache;
        if (!node->up && cache->partly_up && node->backlog_size > CACHE_MAX_UNDELIVERED) {
            node->driver->discard(node);
            cache->lost_ops = true;
        }
        cache->backlog_size += counted_backlog(c, node);
        cache->up = cache->up && (node->up || (is_live(node) && cache->identity.digest && !c->nodes[i].was_master));
        if (node->problem.text[0])
            cache->problem = node->problem;
    }
}

/* A master is looked for by its process, not its address, which changes when it starts to announce a name. */
static enum cache_change change_of_master(const struct cluster *c, size_t index)
{
    const struct identity *before = &c->masters[index];
    for (size_t i = 0; i < c->node_count; i++) {
        const struct node *node = &c->nodes[(index + i) % c->node_count];
        if (node->was_master && node->cache->identity.signs[SIGN_INCARNATION] == before->signs[SIGN_INCARNATION])
            return identity_compare(c->cache.config, before, &node->cache->identity);
    }
    return CHANGE_REPLACED;
}

/* What becomes of any master's keys counts for the whole cluster. A master that is added changes nothing. */
static void compare_masters(struct cluster *c)
{
    struct cache *cache = &c->cache;
    for (size_t i = 0; i < c->master_count; i++)
        cache->change = change_max(cache->change, change_of_master(c, i));
    cache->identity = (struct identity){0};
    c->master_count = 0;
    for (const struct node *node = c->nodes; node < c->nodes + c->node_count; node++) {
        if (node->was_master) {
            *APPEND(c->masters, c->master_count) = node->cache->identity;
            identity_add(&cache->identity, &node->cache->identity);
        }
    }
    cache->identity.digest |= 1;
}

static uint64_t lowest_number(const struct cluster *c)
{
    struct command first;
    uint64_t lowest =
        command_next(&(struct slice){c->waiting.data, c->waiting.size}, &first) ? first.number : UINT64_MAX;
    for (size_t i = 0; i < c->redo_count; i++)
        lowest = c->redos[i].command.number < lowest ? c->redos[i].command.number : lowest;
    for (size_t i = 0; i < c->node_count; i++) {
        uint64_t number = pipeline_lowest(c->nodes[i].cache);
        lowest = number < lowest ? number : lowest;
    }
    return lowest;
}

static void serve(struct cache *cache)
{
    struct cluster *c = (struct cluster *)cache;
    struct topology *changed = cluster_poller_take(c->poller, &cache->problem);
    if (changed) {
        topology_free(c->next);
        c->next = changed;
    }
    c->overtaken.size = 0;
    for (size_t i = 0; i < c->node_count; i++)
        composite_serve_part(cache, c->nodes[i].cache, &c->overtaken);
    cache->backlog_keys = buf_slice(&c->overtaken);
    if (is_paused(c) && (c->owners[0] || c->next) && all_have_answered(c))
        end_pause(c);
    sum_up(c);
    if (cache->up)
        compare_masters(c);
    cache_acknowledge_below(cache, lowest_number(c));
}

static size_t list_sockets(const struct cache *cache, struct pollfd *sockets)
{
    const struct cluster *c = (const struct cluster *)cache;
    size_t count = 0;
    for (size_t i = 0; i < c->node_count && count < CACHE_MAX_SOCKETS; i++)
        count += c->nodes[i].cache->driver->sockets(c->nodes[i].cache, sockets + count);
    return count;
}

static void discard(struct cache *cache)
{
    struct cluster *c = (struct cluster *)cache;
    for (size_t i = 0; i < c->node_count; i++)
        if (!c->nodes[i].cache->up)
            c->nodes[i].cache->driver->discard(c->nodes[i].cache);
    forget_redos(c);
    buf_free(&c->waiting);
    cache->backlog_size = 0;
}

static void close_cache(struct cache *cache)
{
    struct cluster *c = (struct cluster *)cache;
    cluster_poller_stop(c->poller);
    discard(cache);
    for (size_t i = 0; i < c->node_count; i++)
        c->nodes[i].cache->driver->close(c->nodes[i].cache);
    topology_free(c->next);
    buf_free(&c->scratch);
    buf_free(&c->overtaken);
    cache_free_events(cache);
    free(c->masters);
    free(c->redos);
    free(c->nodes);
    free(c);
}

struct cache *cluster_open(const struct cache_setup *setup, int wakeup)
{
    static const struct cache_driver driver = {send_op, flush, serve, list_sockets, discard, close_cache};
    struct cluster *c = xcalloc(1, sizeof *c);
    c->cache = (struct cache){&driver, setup->config, .address = &setup->config->servers.at[0]};
    c->setup = setup;
    c->wakeup = wakeup;
    c->poller = cluster_poller_start(setup, wakeup);
    return &c->cache;
}
