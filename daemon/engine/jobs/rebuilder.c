#include "engine/jobs/rebuilder.h"

#include "base/log.h"
#include "engine/jobs/queries.h"
#include "engine/send/delivery.h"
#include "source/literal.h"

enum { MAX_STRUCTURES = 8192, MAX_ATTEMPTS = 3 };
enum { MAX_EFFECTS = 200000, MAX_SIZE = 32 << 20 }; /* in drafts; before version 7, Redis takes a million words */

static bool holds_members_of(const struct pattern *pattern, struct slice structure)
{
    struct member member = member_split(structure);
    return pattern_lies_in(pattern, member.key, member.structure);
}

/* Appends the values that the key's columns have in the rows of a structure. False if no row can have them. */
static bool add_values(struct buf *condition, const struct plan *plan, struct slice structure)
{
    const struct pattern *holder = plan->pattern->holder;
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct buf text = {0};
    bool possible = pattern_read_fields(holder, member_split(structure).key, fields);
    for (size_t i = 0; possible && i < holder->template.field_count; i++) {
        text.size = 0;
        buf_add_slice(&text, fields[i]);
        buf_add_text(condition, i ? ", " : "(");
        possible = field_reverse(&plan->rule->key.fields[i], &text) &&
                   literal_add(condition, &plan->table->columns[plan->key_fields[i]], buf_slice(&text));
    }
    buf_add_char(condition, ')');
    buf_free(&text);
    return possible;
}

/* Reads the rows of some structures with one SELECT. */
static bool read_by_key(struct job *job, const struct plan *plan, const struct sink *sink, struct error *error)
{
    struct buf condition = {0};
    bool any = false;
    for (size_t i = 0; i < plan->pattern->holder->template.field_count; i++) {
        buf_add_text(&condition, i ? ", " : "(");
        encode_sql_name(&condition, plan->table->columns[plan->key_fields[i]].name);
    }
    buf_add_text(&condition, ") IN (");
    for (struct slice rest = buf_slice(&job->input), structure; tuple_next(&rest, &structure);) {
        size_t before = condition.size;
        buf_add_text(&condition, any ? ", " : "");
        if (add_values(&condition, plan, structure))
            any = true;
        else
            condition.size = before;
    }
    buf_add_char(&condition, ')');
    bool read = !any || scan_where(plan, job->sql, buf_slice(&condition), sink, error);
    buf_free(&condition);
    return read;
}

static bool read_all(struct job *job, const struct plan *plan, const struct sink *rows, struct error *error)
{
    struct querier querier = {plan, job->sql, rows, error};
    struct sink sink = plan->watches ? querier_sink(&querier) : *rows;
    struct scan scan = {.plan = plan, .spool_directory = job->config->state_dir};
    bool going = true;
    while (going && !scan.finished)
        going = scan_chunk(&scan, job->sql, SIZE_MAX, &sink, error);
    scan_free(&scan);
    return going;
}

struct reading {
    struct job *job;
    const struct job_route *route;
};

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    const struct reading *reading = context;
    (void)row;
    return job_emit(reading->job, reading->route, effect);
}

/* A draft has every change that these reads could miss, so unlike other reads they hold up no second pass. */
static bool work(struct job *job, struct error *error)
{
    bool going = job->route_count == 0 || job_connect(job, error);
    for (size_t i = 0; going && i < job->route_count; i++) {
        const struct plan *plan = job->routes[i].plan;
        const struct sink sink = {NULL, emit, &(struct reading){job, &job->routes[i]}};
        bool has_key = !plan->watches && plan->reversible && plan->pattern->holder->template.field_count > 0;
        going = (has_key ? read_by_key : read_all)(job, plan, &sink, error);
    }
    return going;
}

static bool has_members_in(const struct crew *crew, uint32_t index, const struct rebuilds *rebuilds)
{
    const struct route *route = &crew->routes->at[index];
    if (!route_keeps_whole(route) || route->is_held || !crew_plan(crew, index))
        return false;
    for (size_t i = 0; i < rebuilds->draft_count; i++)
        if (holds_members_of(route->pattern, buf_slice(&rebuilds->drafts[i].key)))
            return true;
    return false;
}

/* Several rules, or the tables of a pattern, can share a structure. */
static void start(struct rebuilder *rebuilder, const struct crew *crew, struct rebuilds *rebuilds)
{
    struct job *job = rebuilder->job = crew_new_job(crew, work);
    rebuilds_begin(rebuilds, MAX_STRUCTURES >> rebuilder->halvings, &crew->dispatch->ledger, rebuilder->target);
    for (size_t i = 0; i < rebuilds->draft_count; i++)
        tuple_add(&job->input, buf_slice(&rebuilds->drafts[i].key));
    for (uint32_t i = 0; i < crew->routes->count; i++)
        if (crew->routes->at[i].target == rebuilder->target && has_members_in(crew, i, rebuilds))
            crew_add_route(crew, job, i);
    kept_sql_lend(&rebuilder->kept, job);
    job_start(job);
}

static void stop_job(struct rebuilder *rebuilder, const struct crew *crew)
{
    if (rebuilder->job)
        rebuilds_abandon(&crew->routes->targets[rebuilder->target].rebuilds);
    job_free(rebuilder->job);
    rebuilder->job = NULL;
}

void rebuilder_cancel(struct rebuilder *rebuilder, const struct crew *crew)
{
    stop_job(rebuilder, crew);
    kept_sql_close(&rebuilder->kept);
}

/* The structure of a rule that has been removed or broken meanwhile stays absent. */
static void write_drafts(struct rebuilder *rebuilder, const struct crew *crew, struct target *target)
{
    for (size_t i = 0; i < target->rebuilds.draft_count; i++) {
        struct structure_draft *draft = &target->rebuilds.drafts[i];
        buf_add_slice(&draft->read, buf_slice(&draft->changed));
        if (draft->read.size > 0 && crew_plan(crew, draft->route))
            delivery_send(crew->dispatch, rebuilder->target,
                          &(struct effect){EFFECT_SET, draft->route, 0, member_split(buf_slice(&draft->key)).key,
                                           buf_slice(&draft->read), ENCODING_MEMBERS});
    }
    rebuilds_end(&target->rebuilds, target->cache);
}

/* A structure that is too large for one command is begun with what has been read, and a prefill adds the rest. */
static void leave_to_prefill(struct rebuilder *rebuilder, const struct crew *crew, struct target *target)
{
    write_drafts(rebuilder, crew, target);
    crew->dispatch->outdates_checkpoint = true;
    for (size_t i = 0; i < rebuilder->job->route_count; i++) {
        uint32_t route = rebuilder->job->routes[i].index;
        log_warn("%s: a structure is too large to write at once, and lacks members until the next prefill is done",
                 routes_name(crew->routes, route).text);
        route_reset_prefill(&crew->routes->at[route]);
        route_owe_prefill(&crew->routes->at[route]);
    }
}

/* A member whose query has failed is left out, and the query is tried again as for any other key. */
static void take_reads(const struct crew *crew, struct job *job, struct rebuilds *rebuilds)
{
    struct batch batch;
    struct effect effect;
    for (int i = 0; i < JOB_QUEUE_LENGTH && rebuilds->effect_count <= MAX_EFFECTS && job_take_batch(job, &batch); i++) {
        for (struct slice rest = buf_slice(&batch.effects); effect_next(&rest, &effect);) {
            if (effect.op == EFFECT_QUERY)
                dispatch_read(crew->dispatch, &effect);
            else if (effect.op == EFFECT_SET && !pattern_disowns(crew->routes->at[effect.origin].pattern, effect.key) &&
                     routes_admit(crew->routes, effect.origin, effect.key))
                rebuilds_add_read(rebuilds, &effect);
        }
        batch_free(&batch);
    }
}

static bool has_changed_table(const struct crew *crew, const struct job *job)
{
    for (size_t i = 0; i < job->route_count; i++)
        if (crew->routes->at[job->routes[i].index].epoch > job->epoch)
            return true;
    return false;
}

/* To give up is safe, as the structures are absent. The first failure may be an idle connection that was closed. */
static void fail(struct rebuilder *rebuilder, struct target *target, int64_t now_ms)
{
    if (++rebuilder->failures < MAX_ATTEMPTS) {
        rebuilder->retry_at_ms = now_ms + (rebuilder->failures > 1 ? JOB_RETRY_MS : 0);
        return;
    }
    if (log_due(&rebuilder->log_ms))
        log_warn("%zu structures on %s stay absent until they next change, as their rows cannot be read: %s",
                 target->rebuilds.draft_count, target->cache->address->text, rebuilder->job->error.text);
    rebuilder->failures = 0;
    rebuilds_end(&target->rebuilds, target->cache);
}

/* Returns whether the job is over. The structures that it has not written are the next one's. */
static bool advance(struct rebuilder *rebuilder, const struct crew *crew, struct target *target, int64_t now_ms)
{
    struct rebuilds *rebuilds = &target->rebuilds;
    if (has_changed_table(crew, rebuilder->job))
        return true;
    take_reads(crew, rebuilder->job, rebuilds);
    if (rebuilds->effect_count > MAX_EFFECTS || rebuilds->size > MAX_SIZE) {
        if (rebuilds->draft_count == 1)
            leave_to_prefill(rebuilder, crew, target);
        while (rebuilds->draft_count > 1 && (size_t)MAX_STRUCTURES >> rebuilder->halvings >= rebuilds->draft_count)
            rebuilder->halvings++;
        return true;
    }
    if (!job_finished(rebuilder->job))
        return false;
    if (!rebuilder->job->succeeded) {
        fail(rebuilder, target, now_ms);
        return true;
    }
    if (rebuilder->halvings > 0 && rebuilds->effect_count < MAX_EFFECTS / 4 && rebuilds->size < MAX_SIZE / 4)
        rebuilder->halvings--;
    rebuilder->failures = 0;
    kept_sql_take_back(&rebuilder->kept, rebuilder->job);
    write_drafts(rebuilder, crew, target);
    return true;
}

void rebuilder_tick(struct rebuilder *rebuilder, const struct crew *crew, int64_t now_ms)
{
    const struct routes *routes = crew->routes;
    if (rebuilder->job && advance(rebuilder, crew, &routes->targets[rebuilder->target], now_ms))
        stop_job(rebuilder, crew);
    if (!crew->may_start || now_ms < rebuilder->retry_at_ms)
        return;
    for (size_t i = 0; !rebuilder->job && i < routes->target_count; i++) {
        rebuilder->target = (uint32_t)((rebuilder->target + 1) % routes->target_count);
        struct target *target = &routes->targets[rebuilder->target];
        if (rebuilds_are_due(&target->rebuilds) && cache_is_alive(target->cache))
            start(rebuilder, crew, &target->rebuilds);
    }
}
