/* READ_STRUCTURES: all the members of some Redis hashes, sets or sorted sets. */
#include "reads/job.h"
#include "reads/queries.h"
#include "source/literal.h"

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
    for (struct slice rest = buf_slice(&job->task->input), structure; tuple_next(&rest, &structure);) {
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
    const struct task_route *route;
};

static bool emit(void *context, const struct effect *effect, const struct value *row)
{
    const struct reading *reading = context;
    (void)row;
    return job_emit(reading->job, reading->route, effect);
}

/* The core merges in every change that these reads could miss, so unlike other reads they hold up no second pass. */
bool structures_job(struct job *job, struct error *error)
{
    bool going = job->task->route_count == 0 || job_connect(job, error);
    for (size_t i = 0; going && i < job->task->route_count; i++) {
        const struct plan *plan = job->task->routes[i].plan;
        const struct sink sink = {NULL, emit, &(struct reading){job, &job->task->routes[i]}};
        bool has_key = !plan->watches && plan->reversible && plan->pattern->holder->template.field_count > 0;
        going = (has_key ? read_by_key : read_all)(job, plan, &sink, error);
    }
    return going;
}
