/* READ_CENSUS: lists a cache once, for a sample of each route's keys, and for the keys that look like a suspect's. */
#include <xxhash.h>

#include "base/alloc.h"
#include "cache/lookalikes.h"
#include "reads/job.h"
#include "reads/probes.h"
#include "rules/pattern_index.h"

/* A key is in a route's sample if its hash has none of the bits of `mask`, which grows whenever the sample is full. */
struct sieve {
    uint64_t mask;
    size_t count;
};

struct census {
    struct read_task *task;
    struct sieve *sieves;       /* for each route */
    struct pattern_index index; /* of the routes of the server that is being listed */
    uint64_t listed;            /* on that server */
    bool has_suspects, is_prefix_right;
    struct key_groups others; /* the keys of no route, with their prefixes */
};

static bool passes(const struct task_route *route, const struct sieve *sieve, struct slice key)
{
    return !(XXH3_64bits_withSeed(key.data, key.size, route->census.seed) & sieve->mask);
}

static void sample(struct task_route *route, struct sieve *sieve, struct slice key)
{
    if (route->census.wanted == 0 || !passes(route, sieve, key) || !pattern_covers(route->pattern, key))
        return;
    tuple_add(&route->keys, key);
    if (++sieve->count <= route->census.wanted)
        return;
    struct buf all = route->keys;
    route->keys = (struct buf){0};
    *sieve = (struct sieve){.mask = sieve->mask << 1 | 1};
    for (struct slice rest = buf_slice(&all), each; tuple_next(&rest, &each);) {
        if (passes(route, sieve, each)) {
            tuple_add(&route->keys, each);
            sieve->count++;
        }
    }
    buf_free(&all);
}

/* Returns whether some route has the key. One that fits two different templates is sampled for neither. */
static bool count_key(struct census *census, struct slice key)
{
    const struct column_list *near = pattern_index_find(&census->index, key);
    const struct pattern *fitting = NULL;
    bool is_contested = false;
    for (size_t i = 0; i < near->count; i++) {
        struct task_route *route = &census->task->routes[near->at[i]];
        if (!pattern_match(pattern_of_key(route->pattern), member_split(key).key, NULL))
            continue;
        route->census.has_keys = true;
        census->is_prefix_right = census->is_prefix_right || !rule_writes(route->rule);
        is_contested = is_contested || (fitting && !pattern_equal(fitting, route->pattern));
        fitting = route->pattern;
    }
    for (size_t i = 0; fitting && !is_contested && i < near->count; i++)
        sample(&census->task->routes[near->at[i]], &census->sieves[near->at[i]], key);
    return fitting != NULL;
}

static struct slice prefix_of(const struct census *census)
{
    return census->task->routes->server.setup->config->prefix;
}

static bool visit(void *context, struct slice stored)
{
    struct census *census = context;
    struct slice prefix = prefix_of(census);
    census->listed++;
    if (!(slice_starts(stored, prefix) && count_key(census, slice_after(stored, prefix.size))) && census->has_suspects)
        key_groups_add(&census->others, stored, 0);
    return true;
}

static bool wants_members(void *context, struct slice stored, enum structure structure)
{
    struct census *census = context;
    if (!slice_starts(stored, prefix_of(census)))
        return false;
    struct slice key = slice_after(stored, prefix_of(census).size);
    const struct column_list *near = pattern_index_find(&census->index, key);
    for (size_t i = 0; i < near->count; i++) {
        const struct task_route *route = &census->task->routes[near->at[i]];
        if (route->census.wanted > 0 && pattern_lies_in(route->pattern, key, structure))
            return true;
    }
    return false;
}

static bool list_server(struct census *census, struct cache_server server, struct error *error)
{
    struct read_task *task = census->task;
    for (unsigned i = 0; i < task->route_count; i++)
        if (task->routes[i].server.index == server.index)
            pattern_index_add(&census->index, task->routes[i].pattern, i);
    census->listed = 0;
    bool listed = browse_list(server, &(struct lister){visit, wants_members, census}, error);
    task->most_keys = census->listed > task->most_keys ? census->listed : task->most_keys;
    pattern_index_free(&census->index);
    census->index = (struct pattern_index){0};
    return listed;
}

static bool list_cache(struct read_task *task, struct error *error)
{
    const struct cache_setup *setup = task->routes->server.setup;
    struct census census = {task, .sieves = xcalloc(task->route_count, sizeof(struct sieve))};
    struct whole_cache whole;
    bool going = true;
    whole_cache_init(&whole, setup, setup->config->db);
    for (size_t i = 0; i < task->route_count; i++)
        census.has_suspects = census.has_suspects || task->routes[i].census.is_suspect;
    for (size_t i = 0; going && i < cache_server_count(setup->config); i++)
        going = list_server(&census, (struct cache_server){&whole.setup, i}, error);
    key_groups_finish(&census.others);
    for (struct task_route *route = task->routes; going && route < task->routes + task->route_count; route++)
        if (route->census.is_suspect && !route->census.has_keys)
            lookalikes_describe(&(struct lookalike_search){route->pattern, setup->config, &census.others,
                                                           setup->config->db,
                                                           .is_prefix_right = census.is_prefix_right},
                                &route->census.lookalikes);
    key_groups_free(&census.others);
    free(census.sieves);
    return going;
}

static bool add_probe(void *probes, const struct effect *effect, const struct value *row)
{
    (void)row;
    probes_add(probes, &(struct probe){.key = effect->key});
    return true;
}

/* A proxy cannot be listed, but it can be asked for the keys of some rows. */
static bool probe_rows(struct job *job, struct task_route *route, struct error *error)
{
    enum { ROWS = 100 };
    const struct plan *plan = route->key_plan;
    if (!plan || plan->watches || !plan->order || !cache_can(route->server.setup->config)->holds_values)
        return true;
    struct scan scan = {plan, .extent = SCAN_RANDOM_SAMPLE, .limit = ROWS};
    struct probes rows = {0}, fitting = {0};
    bool read =
        job_connect(job, error) && scan_chunk(&scan, job->sql, ROWS, &(struct sink){NULL, add_probe, &rows}, error);
    for (size_t i = 0; i < rows.count; i++)
        if (cache_key_fits(route->server.setup->config, rows.at[i].key))
            probes_add(&fitting, &rows.at[i]);
    read = read && probes_read_cache(&fitting, plan, route->server, error);
    for (size_t i = 0; i < fitting.count; i++)
        route->census.has_keys = route->census.has_keys || fitting.at[i].cached;
    probes_free(&rows);
    probes_free(&fitting);
    scan_free(&scan);
    return read;
}

bool census_job(struct job *job, struct error *error)
{
    struct read_task *task = job->task;
    bool going = browse_can_list(task->routes->server, &task->listed, error);
    if (going && task->listed)
        return list_cache(task, error);
    for (size_t i = 0; going && i < task->route_count; i++)
        going = !task->routes[i].census.is_suspect || probe_rows(job, &task->routes[i], error);
    return going;
}
