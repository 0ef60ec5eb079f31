#include "engine/jobs/colons.h"

enum { TIME_LIMIT_MS = 5000 };

static bool are_in_table(struct sql *sql, const struct plan *plan)
{
    struct buf query = {0}, answer = {0};
    if (!plan->pattern || !plan->pattern->stops_at_colons)
        return false;
    buf_add_text(&query, "SELECT 1 FROM ");
    sql_add_table(&query, plan->table->database, plan->table->name);
    buf_add_text(&query, " WHERE FALSE");
    for (size_t i = 0; i < plan->pattern->template.field_count; i++) {
        if (plan->pattern->shapes[i] != SHAPE_TEXT)
            continue;
        buf_add_text(&query, " OR ");
        encode_sql_name(&query, plan->table->columns[plan->key_fields[i]].name);
        buf_add_text(&query, " LIKE '%:%'");
    }
    buf_add_text(&query, " LIMIT 1");
    bool found = sql_value(sql, buf_text(&query), &answer, &(struct error){0}) && answer.size > 0;
    buf_free(&query);
    buf_free(&answer);
    return found;
}

bool colons_are_in_rows(struct job *job, const struct plan *plan)
{
    struct error ignored;
    if (!job_connect(job, &ignored) || !sql_limit_time(job->sql, TIME_LIMIT_MS, &ignored))
        return false;
    if (!plan->watches)
        return are_in_table(job->sql, plan);
    for (size_t i = 0; i < plan->rule->config->watch_count; i++)
        if (are_in_table(job->sql, plan->watches[i]))
            return true;
    return false;
}
