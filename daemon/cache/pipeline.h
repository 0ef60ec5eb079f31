/*
 * A memcached or Redis server as a cache. Commands go out without waiting, and each reply retires the oldest of the
 * backlog, or a run of them. After a reconnect the whole backlog is sent again.
 *
 * A refused value deletes its key, and a refused delete is tried again (retries.h). A refused member calls for a refill
 * (refill.h), and meanwhile it is removed, or its whole structure if that must not lack members.
 */
#pragma once

#include "cache/backlog.h"
#include "cache/cache.h"
#include "cache/protocol.h"

/* For a node of a cluster: gets a command that was sent to the wrong node, and the server's answer, which names
 * another. */
struct redirects {
    void (*take)(void *context, const struct cache *node, const struct command *command, bool for_good,
                 struct slice answer);
    void *context;
};

/* `redirects` is NULL outside a cluster. */
struct cache *pipeline_open(const struct cache_setup *setup, const struct protocol *protocol,
                            const struct address *address, int wakeup, const struct redirects *redirects);

/* The rest is for a driver that is made of pipelines (composite.h), and numbers its operations itself. */
void pipeline_send_command(struct cache *cache, const struct command *command);
/* The lowest number that is not yet acknowledged, or UINT64_MAX. */
uint64_t pipeline_lowest(const struct cache *cache);
/* Moves all that a server which is down has yet to do into a queue of commands. */
void pipeline_evacuate(struct cache *cache, struct buf *queue);
/* Sends an operation under the number that the owner gave it. */
void pipeline_send_op(struct cache *cache, const struct cache_op *op, uint64_t number);
/* What the server last said of itself. */
const struct server_info *pipeline_server_info(const struct cache *cache);
