#include "cache/browse.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/wait.h"
#include "cache/fetch_rounds.h"
#include "cache/fetch_share.h"
#include "cache/memcached/binary.h"
#include "cache/memcached/keys.h"
#include "cache/prefix/lookup.h"
#include "cache/protocol.h"
#include "cache/redis/probe.h"
#include "cache/redis/topology.h"
#include "model/tuple.h"

/* A task's share on one server: all of it, in a cluster that of one master, or in memcached that of one protocol. */
struct visit {
    const struct protocol *protocol;
    struct link link;
    struct server_info info;
    const struct topology *topology; /* or NULL */
};

typedef bool task_fn(struct visit *visit, const void *task, struct error *error);

static bool run_on(const struct cache_setup *setup, const struct address *address, struct visit visit, task_fn *run,
                   const void *task, struct error *error)
{
    visit.link = LINK_CLOSED;
    bool done =
        protocol_reach_in(visit.protocol, &visit.link, setup, address, &visit.info, error) && run(&visit, task, error);
    link_close(&visit.link);
    return done;
}

static bool run_everywhere(struct cache_server server, task_fn *run, const void *task, struct error *error)
{
    if (!server.setup->config->cluster)
        return run_on(server.setup, cache_server_address(server),
                      (struct visit){.protocol = protocol_of(server.setup->config)}, run, task, error);
    struct topology *topology = topology_fetch(server.setup, 0, error);
    bool done = topology != NULL;
    for (size_t i = 0; done && i < topology->master_count; i++)
        done = run_on(server.setup, &topology->masters[i], (struct visit){&REDIS_PROTOCOL, .topology = topology}, run,
                      task, error);
    topology_free(topology);
    return done;
}

/* A task for certain keys, of which each server and each protocol gets its share. */
struct key_task {
    bool (*run)(struct visit *visit, const struct fetch *share, struct error *error);
    const struct fetch *keys;
};

/* Keys that need memcached's binary protocol get a second visit, if the server speaks that. */
static bool run_by_protocol(struct visit *visit, const void *context, struct error *error)
{
    const struct key_task *task = context;
    const struct cache_setup *setup = visit->link.setup;
    bool is_binary = visit->protocol == &MEMCACHED_BINARY_PROTOCOL;
    struct fetch_share share;
    fetch_share_init(&share, task->keys);
    for (size_t i = 0; i < task->keys->count; i++)
        if (client_key_is_binary(setup->config, task->keys->keys[i]) == is_binary)
            fetch_share_add(&share, i, task->keys->keys[i]);
    bool needs_binary = !is_binary && visit->info.speaks_binary && share.part.count < task->keys->count;
    bool done = task->run(visit, &share.part, error);
    fetch_share_free(&share);
    return done &&
           (!needs_binary || run_on(setup, &visit->link.address, (struct visit){.protocol = &MEMCACHED_BINARY_PROTOCOL},
                                    run_by_protocol, task, error));
}

/* In a cluster, only the masters that have some of the keys are visited. */
static bool run_by_key(struct cache_server server, struct key_task task, struct error *error)
{
    if (!server.setup->config->cluster)
        return run_everywhere(server, run_by_protocol, &task, error);
    struct topology *topology = topology_fetch(server.setup, 0, error);
    if (!topology)
        return false;
    const struct fetch *whole = task.keys;
    uint16_t *owners = xcalloc(whole->count, sizeof *owners);
    for (size_t i = 0; i < whole->count; i++)
        owners[i] = topology->owners[topology_slot(server.setup->config, whole->keys[i])];
    bool done = true;
    for (size_t master = 0; done && master < topology->master_count; master++) {
        struct fetch_share share;
        fetch_share_init(&share, whole);
        for (size_t i = 0; i < whole->count; i++)
            if (owners[i] == master)
                fetch_share_add(&share, i, whole->keys[i]);
        task.keys = &share.part;
        done =
            share.part.count == 0 || run_on(server.setup, &topology->masters[master],
                                            (struct visit){.protocol = &REDIS_PROTOCOL}, run_by_protocol, &task, error);
        fetch_share_free(&share);
    }
    free(owners);
    topology_free(topology);
    return done;
}

bool browse_can_list(struct cache_server server, bool *listable, struct error *error)
{
    const struct cache_config *config = server.setup->config;
    struct link link = LINK_CLOSED;
    struct server_info info = {.unlistable = config->kind == CACHE_HTTP ? "is an HTTP cache" : NULL};
    bool known = info.unlistable || config->cluster ||
                 protocol_reach(&link, server.setup, cache_server_address(server), &info, error);
    link_close(&link);
    *listable = !info.unlistable;
    return known;
}

/* A key that moves from a master yet to be listed to one that has been would be missed. */
static bool list_here(struct visit *visit, const void *lister, struct error *error)
{
    struct link *link = &visit->link;
    return (!visit->topology || topology_confirm(link, visit->topology, error)) &&
           visit->protocol->list(link, lister, error) &&
           (!visit->topology || topology_confirm(link, visit->topology, error));
}

/*
 * Listings of one memcached take turns. While its crawler waits for a slow reader, a second request gets no BUSY: it
 * blocks one of the server's threads, and with it the application's connections on that thread.
 */
static bool list_server(struct cache_server server, const struct lister *lister, struct error *error)
{
    enum { RETRY_MS = 10 };
    atomic_bool *is_being_listed = &server.setup->is_being_listed[server.index];
    while (server.setup->config->kind == CACHE_MEMCACHED && atomic_exchange(is_being_listed, true))
        if (!wait_ms(RETRY_MS))
            return FAIL(error, "%s is busy with another listing", cache_server_address(server)->text);
    bool listed = run_everywhere(server, list_here, lister, error);
    *is_being_listed = false;
    return listed;
}

bool browse_list(struct cache_server server, const struct lister *lister, struct error *error)
{
    return server.setup->config->prefix_key ? prefix_list(server, list_server, lister, error)
                                            : list_server(server, lister, error);
}

struct script_trial {
    struct slice key;
    struct error *refusal;
};

static bool try_scripts_here(struct visit *visit, const void *task, struct error *error)
{
    const struct script_trial *trial = task;
    return redis_try_scripts(&visit->link, trial->key, trial->refusal, error);
}

void browse_try_scripts(struct cache_server server, struct slice key, struct error *refusal)
{
    run_everywhere(server, try_scripts_here, &(struct script_trial){key, refusal}, &(struct error){0});
}

static bool fetch_here(struct visit *visit, const struct fetch *fetch, struct error *error)
{
    if (fetch->asked)
        *fetch->asked = visit->link.address;
    return visit->protocol->fetch(&visit->link, fetch, error);
}

static bool fetch_from_server(struct cache_server server, const struct fetch *fetch, struct error *error)
{
    return run_by_key(server, (struct key_task){fetch_here, fetch}, error);
}

static bool run_under_prefix(struct cache_server server, prefix_fetch_fn *run, const struct fetch *fetch,
                             struct error *error)
{
    return server.setup->config->prefix_key ? prefix_run(server, run, fetch, error) : run(server, fetch, error);
}

bool browse_fetch(struct cache_server server, const struct fetch *fetch, struct error *error)
{
    return run_under_prefix(server, fetch_from_server, fetch, error);
}

static void note_held(void *context, size_t index, uint64_t digest, uint64_t version)
{
    (void)index;
    (void)version;
    ((struct holding *)context)->digest = digest;
}

bool browse_read(struct cache_server server, struct slice key, enum encoding encoding, struct holding *holding,
                 struct error *error)
{
    *holding = (struct holding){.server = *cache_server_address(server)};
    return browse_fetch(
        server, &(struct fetch){&key, 1, encoding, note_held, holding, &holding->value, .asked = &holding->server},
        error);
}

void browse_report(const struct fetch *fetch, size_t index, struct slice value, uint64_t version)
{
    struct effect held = {.key = fetch->keys[index], .value = value, .encoding = fetch->encoding};
    if (fetch->values)
        buf_add_slice(fetch->values, value);
    fetch->found(fetch->context, index, browse_digest(&held), version);
}

struct deletion {
    const struct visit *visit;
    size_t replies_due;
};

static void ask_deletes(struct buf *out, const struct cache_config *config, const struct fetch_group *group)
{
    struct deletion *deletion = group->context;
    const struct visit *visit = deletion->visit;
    for (size_t i = group->from; i < group->to; i++)
        deletion->replies_due += visit->protocol->format(
            out, config, &(struct cache_op){CACHE_DELETE, .key = group->fetch->keys[i]}, &visit->info);
}

static bool read_deletes(struct link *link, const struct fetch_group *group, struct error *error)
{
    struct deletion *deletion = group->context;
    struct reply reply;
    for (size_t size; deletion->replies_due > 0; deletion->replies_due--) {
        while ((size = deletion->visit->protocol->read_reply(link_unread(link), &reply)) == 0)
            if (!link_read_more(link, error))
                return false;
        if (reply.kind != REPLY_DONE)
            return link_unexpected(link, "a delete", reply_gist(reply.text), error);
        link->consumed += size;
    }
    return true;
}

/* No delete is quiet, as the caller has to know that the keys are gone. */
static bool delete_here(struct visit *visit, const struct fetch *keys, struct error *error)
{
    visit->info.max_quiet = 0;
    return fetch_in_rounds(&visit->link, keys, ask_deletes, read_deletes, &(struct deletion){.visit = visit}, error);
}

static bool delete_from_server(struct cache_server server, const struct fetch *keys, struct error *error)
{
    return run_by_key(server, (struct key_task){delete_here, keys}, error);
}

bool browse_delete(struct cache_server server, const struct slice *keys, size_t count, struct error *error)
{
    return run_under_prefix(server, delete_from_server, &(struct fetch){keys, .count = count}, error);
}

/* Redis gives a hash's fields in any order, and a score in its own spelling. */
uint64_t browse_digest(const struct effect *effect)
{
    uint64_t digest = 0;
    struct slice rest = effect->value, name, text;
    if (effect->encoding == ENCODING_HASH) {
        while (tuple_next(&rest, &name) && tuple_next(&rest, &text))
            digest += XXH3_64bits_withSeed(text.data, text.size, XXH3_64bits(name.data, name.size));
    } else if (member_split(effect->key).structure == STRUCTURE_SORTED_SET) {
        struct buf score = {0};
        buf_add_slice(&score, rest);
        double number = strtod(buf_text(&score), NULL) + 0.0; /* which has no negative zero */
        digest = XXH3_64bits(&number, sizeof number);
        buf_free(&score);
    } else {
        digest = XXH3_64bits(rest.data, rest.size);
    }
    return digest | 1;
}
