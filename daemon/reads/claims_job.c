/* READ_CLAIMS: the key survey of patterns that no start or reload has checked. */
#include "reads/job.h"
#include "reads/key_survey.h"

/* A reload may have given a waiting rule `claim_keys`. */
static bool needs_survey(const struct task_route *route)
{
    return route->is_claiming && key_survey_is_needed(route->rule, route->server.setup->config);
}

bool claims_job(struct job *job, struct error *error)
{
    struct task_route *routes = job->task->routes, *end = routes + job->task->route_count;
    struct key_survey survey = {routes->server, .spool_directory = job->config->state_dir, .source = &job->server};
    for (const struct task_route *route = routes; route < end; route++) {
        if (needs_survey(route))
            key_survey_add_claim(&survey, route->rule, route->pattern, route->plan);
        else if (!route->rule || rule_writes(route->rule))
            key_survey_add_own(&survey, route->pattern);
        if (route->granted)
            key_survey_add_own(&survey, route->granted);
    }
    if (survey.claim_count > 0)
        key_survey_run(&survey);
    bool is_complete = survey.claim_count == 0 || survey.is_complete;
    *error = survey.error;
    struct task_route *route = routes;
    for (size_t i = 0; i < survey.claim_count; i++, route++) {
        while (!needs_survey(route))
            route++;
        route->foreign = survey.claims[i].foreign > 0;
        if (route->foreign)
            key_survey_explain(&survey, &survey.claims[i], error);
    }
    key_survey_free(&survey);
    return is_complete;
}
