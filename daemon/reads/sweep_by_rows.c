#include "reads/sweep_by_rows.h"

#include "reads/key_list.h"
#include "reads/pace.h"
#include "rules/field_values.h"
#include "rules/partial_key.h"

struct table_sweep {
    struct job *job;
    struct task_route *route;
    struct pace pace;
    struct buf last; /* the last key emitted, as rows that share a key are often adjacent */
};

/* A delete is right whenever it lands, so these reads hold up nothing, and may pause. */
static bool delete_key(struct table_sweep *d, const struct effect *effect)
{
    struct effect removal = effect_as_delete(effect);
    if (key_is_elsewhere(d->route, effect->key))
        return true;
    pace_count(&d->pace, 1);
    bool going = job_emit(d->job, d->route, &removal) && (!pace_exceeded(&d->pace) || job_end_read(d->job));
    pace_wait(&d->pace);
    return going;
}

/* The cache is not the embedded store, so every free field has `values`. */
static bool delete_combinations(struct table_sweep *d, const struct effect *effect)
{
    const struct plan *plan = d->route->key_plan;
    struct partial_key partial;
    struct renderer renderer = {0};
    struct effect whole;
    bool going = true;
    partial_key_read(&partial, plan, effect);
    for (size_t i = 0, count = combination_count(plan->rule, partial.free_fields); going && i < count; i++) {
        combination_fill(plan, partial.free_fields, i, partial.row);
        going = !effect_of_row(plan, partial.row, &renderer, &whole) || delete_key(d, &whole);
    }
    renderer_free(&renderer);
    return going;
}

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    struct table_sweep *d = context;
    (void)row;
    if (slice_equal(effect->key, buf_slice(&d->last)))
        return true;
    d->last.size = 0;
    buf_add_slice(&d->last, effect->key);
    return effect_is_partial(effect) ? delete_combinations(d, effect) : delete_key(d, effect);
}

static bool delete_keys_of(struct table_sweep *d, const struct plan *plan, struct error *error)
{
    const struct sink sink = {NULL, emit, d};
    if (!plan->order && !plan->watches)
        return scan_where(plan, d->job->sql, slice_of("TRUE"), &sink, error);
    return scan_all(plan, d->job->config->state_dir, d->job->sql, &sink, error);
}

/* Without `keys`, the tables that a rule binds have its keys. */
static bool sweep_route(struct table_sweep *d, struct error *error)
{
    const struct plan *plan = d->route->key_plan;
    if (d->route->pattern->template.field_count == 0)
        return emit(d, &(struct effect){.key = buf_slice(&d->route->pattern->template.after)}, NULL);
    if (!plan || d->route->sweep.seeks_orphans || (d->route->plan && plan->rule->config->prefill))
        return true;
    if (!job_connect(d->job, error))
        return false;
    if (!plan->watches || key_list_exists(plan))
        return delete_keys_of(d, plan, error);
    bool going = true;
    d->route->underived = true;
    for (size_t i = 0; going && i < plan->watch_count; i++) {
        d->route->underived = d->route->underived && plan->watches[i]->lookup;
        going = plan->watches[i]->lookup || delete_keys_of(d, plan->watches[i], error);
    }
    return going;
}

bool sweep_by_rows(struct job *job, struct error *error)
{
    struct table_sweep sweep = {job, .pace = {.per_second = job->task->delete_rate}};
    bool going = true;
    for (size_t i = 0; going && i < job->task->route_count; i++) {
        sweep.route = &job->task->routes[i];
        going = sweep_route(&sweep, error);
    }
    buf_free(&sweep.last);
    return going;
}
