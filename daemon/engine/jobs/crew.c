#include "engine/jobs/crew.h"

#include "base/alloc.h"

struct plan *crew_plan(const struct crew *crew, uint32_t route)
{
    const struct rule *rule = crew->routes->at[route].rule;
    struct plan *plan = rule ? catalog_plan(crew->catalog, rule->index) : NULL;
    return plan && plan->action != EFFECT_DELETE && !rule->config->is_outbox ? plan : NULL;
}

struct job *crew_new_job(const struct crew *crew, bool (*work)(struct job *job, struct error *error))
{
    struct job *job = xcalloc(1, sizeof *job);
    job->work = work;
    job->config = crew->config;
    job->server = *crew->server;
    job->epoch = crew->routes->epoch;
    job->bell = crew->bell;
    return job;
}

void crew_add_route(const struct crew *crew, struct job *job, uint32_t index)
{
    const struct route *route = &crew->routes->at[index];
    *APPEND(job->routes, job->route_count) = (struct job_route){
        .index = index,
        .plan = plan_retain(crew_plan(crew, index)),
        .pattern = pattern_copy(route->pattern),
        .key_plan = route->rule ? plan_retain(catalog_plan(crew->catalog, route->rule->index)) : NULL,
        .spot = crew->routes->targets[route->target].spot,
        .retired = !route->rule,
    };
}

void kept_sql_close(struct kept_sql *kept)
{
    sql_close(kept->sql);
    kept->sql = NULL;
}

void kept_sql_lend(struct kept_sql *kept, struct job *job)
{
    if (kept->epoch != job->epoch)
        kept_sql_close(kept);
    job->sql = kept->sql;
    kept->sql = NULL;
}

void kept_sql_take_back(struct kept_sql *kept, struct job *job)
{
    *kept = (struct kept_sql){job->sql, job->epoch};
    job->sql = NULL;
}

bool crew_take_batch(const struct crew *crew, struct job *job, struct batch *batch)
{
    for (size_t i = 0; i < job->route_count; i++) {
        uint32_t target = crew->routes->at[job->routes[i].index].target;
        const struct cache *cache = crew->routes->targets[target].cache;
        if (dispatch_congested(crew->dispatch, target) || (cache->up && cache->backlog_size > cache->job_room))
            return false;
    }
    return job_take_batch(job, batch);
}

bool crew_is_late(const struct crew *crew, const struct batch *batch)
{
    return batch->began_ms < crew->timeline->reads_valid_from_ms;
}

void crew_note_paid(const struct crew *crew, uint32_t route)
{
    struct target *target = &crew->routes->targets[crew->routes->at[route].target];
    target->debts_sent = target->cache->sent;
    target->has_unpaid_loss = false;
}

void crew_deliver(const struct crew *crew, const struct job *job, const struct batch *batch)
{
    bool late = crew_is_late(crew, batch);
    struct effect effect;
    for (struct slice rest = buf_slice(&batch->effects); effect_next(&rest, &effect);) {
        if (effect.op != EFFECT_QUERY && (late || crew->routes->at[effect.origin].epoch > job->epoch))
            effect = effect_as_delete(&effect);
        dispatch_read(crew->dispatch, &effect);
    }
}
