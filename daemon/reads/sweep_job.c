/*
 * READ_SWEEP: lists a cache server once for several routes, and rewrites or deletes their keys. Most keys are seen to
 * as they are listed. Two kinds are put aside until the listing is over:
 *
 * - A prefilled rule's wait for a scan of its table. Only those that the scan did not yield are then looked up, which
 *   also shows that no row has taken them since.
 * - Those of a storing rule's repeat wait to be compared with what the first sweep read.
 */
#include "base/alloc.h"
#include "base/random.h"
#include "core/shortened.h"
#include "reads/colons.h"
#include "reads/listing.h"
#include "reads/sweep_by_rows.h"
#include "reads/sweep_repeat.h"
#include "reads/sweep_scan.h"
#include "rules/pattern_index.h"

struct sweep {
    struct job *job;
    struct rewrite rewrite;
    struct column_list listed;        /* the indexes of the routes of the server that is being listed */
    struct pattern_index index;       /* of those */
    struct spool to_scan, to_compare; /* as read results, with indexes among the task's routes */
    uint64_t *to_scan_counts;         /* for each route */
    struct key_hashes scanned;
    bool going;
};

static bool covers(const struct task_route *route, struct slice key)
{
    return pattern_covers(route->pattern, key) || shortened_matches(route->server.setup->config, route->pattern, key);
}

/* Whether the key would be the route's if it came from a row with ':' in a text field. */
static bool may_be_colon_key(const struct task_route *route, struct slice key)
{
    return route->pattern->stops_at_colons && !pattern_match(route->pattern, key, NULL) &&
           pattern_match_with_colons(route->pattern, key);
}

/* The listed routes that the key may be of, in the task's order. A shortened key has lost the end to tell them by. */
static const struct column_list *find_near(struct sweep *sweep, struct slice key)
{
    const struct cache_config *cache = sweep->job->task->routes->server.setup->config;
    return client_key_is_shortened(cache, key, &(struct slice){0}) ? &sweep->listed
                                                                   : pattern_index_find(&sweep->index, key);
}

static struct task_route *route_at(const struct sweep *sweep, const struct column_list *near, size_t i)
{
    return &sweep->job->task->routes[near->at[i]];
}

static bool select_key(void *context, struct slice key)
{
    struct sweep *sweep = context;
    const struct column_list *near = find_near(sweep, key);
    for (size_t i = 0; i < near->count; i++)
        if (covers(route_at(sweep, near, i), key) || may_be_colon_key(route_at(sweep, near, i), key))
            return true;
    return false;
}

static bool is_known(const struct task_route *route, struct slice key)
{
    return covers(route, key) || colon_keys_have(&route->colons.known, key);
}

/* Searches the tables for a key that no route knows, and counts the key as unreached if no row has it. */
static void account_for(const struct sweep *sweep, const struct column_list *near, struct slice key)
{
    for (size_t i = 0; i < near->count; i++)
        if (is_known(route_at(sweep, near, i), key))
            return;
    for (size_t i = 0; i < near->count; i++) {
        struct task_route *route = route_at(sweep, near, i);
        if (!may_be_colon_key(route, key))
            continue;
        colons_search(sweep->job, route);
        route->unreached += !is_known(route, key);
    }
}

static bool put_aside(struct sweep *sweep, struct spool *spool, size_t route, struct slice key)
{
    read_result_append(&spool->memory, (struct route_id){(uint32_t)route}, &(struct effect){.key = key});
    return spool_spill(spool, sweep->rewrite.error);
}

/* A scan yields a shortened key under its whole name, so that key is removed now, and the scan brings it back. */
static bool take_key(struct sweep *sweep, const struct task_route *route, struct slice key)
{
    const struct sweep_method *method = &route->sweep;
    size_t index = (size_t)(route - sweep->job->task->routes);
    if (method->may_scan && !shortened_matches(route->server.setup->config, route->pattern, key)) {
        sweep->to_scan_counts[index]++;
        return put_aside(sweep, &sweep->to_scan, index, key);
    }
    if (method->is_repeat && route->plan && !method->seeks_orphans)
        return put_aside(sweep, &sweep->to_compare, index, key);
    return (method->seeks_orphans && key_hashes_have(&method->vouched, key, VOUCHED_HAS_ROW)) ||
           rewrite_key(&sweep->rewrite, index, key, NULL, 0);
}

/* Retired routes come last, and leave a key alone if a current route covers it. */
static bool sweep_key(void *context, struct slice key)
{
    struct sweep *sweep = context;
    const struct column_list *near = find_near(sweep, key);
    bool taken = false;
    account_for(sweep, near, key);
    for (size_t i = 0; i < near->count; i++) {
        const struct task_route *route = route_at(sweep, near, i);
        if ((taken && !route->rule) || !is_known(route, key))
            continue;
        if (!take_key(sweep, route, key))
            return false;
        taken = true;
    }
    return true;
}

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    struct sweep *sweep = context;
    const struct column_list *near = find_near(sweep, key);
    for (size_t i = 0; i < near->count; i++)
        if (pattern_lies_in(route_at(sweep, near, i)->pattern, key, structure))
            return true;
    return false;
}

static bool list_server(struct sweep *sweep, struct cache_server server, struct error *error)
{
    const struct read_task *task = sweep->job->task;
    struct listing listing = {server, sweep->job->config->state_dir, select_key, sweep_key, wants_members, sweep};
    for (unsigned i = 0; i < task->route_count; i++) {
        if (task->routes[i].server.index == server.index) {
            *APPEND(sweep->listed.at, sweep->listed.count) = i;
            pattern_index_add(&sweep->index, task->routes[i].pattern, i);
        }
    }
    bool going = listing_run(&listing, error);
    sweep->listed.count = 0;
    pattern_index_free(&sweep->index);
    return going;
}

static bool is_first_of_server(const struct read_task *task, size_t route)
{
    size_t first = 0;
    while (task->routes[first].server.index != task->routes[route].server.index)
        first++;
    return first == route;
}

static bool compare_keys(void *context, struct slice keys)
{
    struct sweep *sweep = context;
    return sweep->going = sweep_repeat(&sweep->rewrite, keys);
}

static bool list_servers(struct sweep *sweep, struct error *error)
{
    const struct read_task *task = sweep->job->task;
    rewrite_init(&sweep->rewrite, sweep->job, error);
    for (size_t i = 0; sweep->going && i < task->route_count; i++)
        sweep->going = !is_first_of_server(task, i) || list_server(sweep, task->routes[i].server, error);
    bool read = sweep->going && spool_read(&sweep->to_compare, compare_keys, sweep, error);
    return rewrite_finish(&sweep->rewrite, read && sweep->going);
}

/* A rule with no key in the cache has nothing stale, so it is left to a prefill, which can resume after a restart. */
static bool scan_tables(struct sweep *sweep, struct error *error)
{
    const struct read_task *task = sweep->job->task;
    for (size_t i = 0; i < task->route_count; i++) {
        uint64_t listed = 0;
        for (size_t j = i; task->routes[i].sweep.may_scan && j < task->route_count; j++) {
            if (task->routes[j].rule == task->routes[i].rule) {
                listed += sweep->to_scan_counts[j];
                sweep->to_scan_counts[j] = 0;
            }
        }
        if (listed > 0 && !sweep_scan(sweep->job, task->routes[i].rule, listed, &sweep->scanned, error))
            return false;
    }
    return true;
}

static bool rewrite_unscanned(void *context, struct slice keys)
{
    struct sweep *sweep = context;
    struct route_id route;
    for (struct effect effect; sweep->going && read_result_next(&keys, &route, &effect);)
        if (!key_hashes_have(&sweep->scanned, effect.key, sweep->job->task->routes[route.index].server.index))
            sweep->going = rewrite_key(&sweep->rewrite, route.index, effect.key, NULL, 0);
    return sweep->going;
}

static bool rewrite_rest(struct sweep *sweep, struct error *error)
{
    key_hashes_sort(&sweep->scanned);
    rewrite_init(&sweep->rewrite, sweep->job, error);
    bool read = spool_read(&sweep->to_scan, rewrite_unscanned, sweep, error);
    return rewrite_finish(&sweep->rewrite, read && sweep->going);
}

static bool sweep_listed(struct job *job, struct error *error)
{
    struct read_task *task = job->task;
    struct sweep sweep = {job, .to_scan_counts = xcalloc(task->route_count, sizeof(uint64_t)),
                          .scanned.seed = random_u32(), .going = true};
    spool_init(&sweep.to_scan, job->config->state_dir);
    spool_init(&sweep.to_compare, job->config->state_dir);
    for (size_t i = 0; i < task->route_count; i++)
        key_hashes_sort(&task->routes[i].sweep.vouched);
    bool going = list_servers(&sweep, error) && scan_tables(&sweep, error) && rewrite_rest(&sweep, error);
    spool_free(&sweep.to_scan);
    spool_free(&sweep.to_compare);
    buf_free(&sweep.scanned.hashes);
    free(sweep.to_scan_counts);
    free(sweep.listed.at);
    return going;
}

/* If the servers of a pool differ in this, the sweep fails, and each route is then swept alone. */
static bool ask_if_listable(struct read_task *task, struct error *error)
{
    for (size_t i = 0; i < task->route_count; i++) {
        bool is_listable = task->listed;
        if (is_first_of_server(task, i) && !browse_can_list(task->routes[i].server, &is_listable, error))
            return false;
        if (i > 0 && is_listable != task->listed)
            return FAIL(error, "only some of the cache's servers can be listed");
        task->listed = is_listable;
    }
    return true;
}

bool sweep_job(struct job *job, struct error *error)
{
    if (!ask_if_listable(job->task, error))
        return false;
    if (!job->task->listed)
        return sweep_by_rows(job, error);
    if (!sweep_listed(job, error))
        return false;
    for (size_t i = 0; i < job->task->route_count; i++)
        if (job->task->routes[i].colons.is_needed)
            colons_search(job, &job->task->routes[i]);
    return true;
}
