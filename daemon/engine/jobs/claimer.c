#include "engine/jobs/claimer.h"

#include "base/log.h"

enum { REFUSED_RETRY_MS = 60000 }; /* each try lists the whole server */

static bool work(struct job *job, struct error *error)
{
    struct key_survey *survey = job->context;
    key_survey_run(survey);
    *error = survey->error;
    return survey->is_complete;
}

/* The job has a route for each claim, in the same order. A reload may have given a held rule `claim_keys`. */
static void add_held_routes(struct claimer *claimer, const struct crew *crew, uint32_t target)
{
    for (uint32_t i = 0; i < crew->routes->count; i++) {
        const struct route *route = &crew->routes->at[i];
        if (route->target != target || !route->is_held || !route->pattern)
            continue;
        if (!key_survey_is_needed(route->rule, crew->routes->targets[target].cache->config)) {
            routes_release(crew->routes, i);
            continue;
        }
        claimer->job = claimer->job ? claimer->job : crew_new_job(crew, work);
        crew_add_route(crew, claimer->job, i);
        key_survey_add_claim(&claimer->survey, route->rule, route->pattern);
    }
}

static void start(struct claimer *claimer, const struct crew *crew, uint32_t target)
{
    const struct routes *routes = crew->routes;
    add_held_routes(claimer, crew, target);
    if (!claimer->job) {
        claimer->problem.text[0] = '\0';
        return;
    }
    for (const struct route *route = routes->at; route < routes->at + routes->count; route++)
        if (route->target == target && route->pattern && !route->is_held &&
            (route->rule ? rule_writes(route->rule) : route_owes_sweep(route)))
            key_survey_add_own(&claimer->survey, route->pattern);
    claimer->survey.spot = routes->targets[target].spot;
    claimer->survey.spool_directory = crew->config->state_dir;
    claimer->job->context = &claimer->survey;
    job_start(claimer->job);
}

void claimer_cancel(struct claimer *claimer)
{
    job_free(claimer->job);
    key_survey_free(&claimer->survey);
    claimer->job = NULL;
    claimer->retry_at_ms = 0;
}

static void finish(struct claimer *claimer, const struct crew *crew, int64_t now_ms)
{
    const struct key_survey *survey = &claimer->survey;
    int64_t pause_ms = survey->is_complete ? REFUSED_RETRY_MS : JOB_RETRY_MS;
    claimer->problem.text[0] = '\0';
    if (!survey->is_complete)
        error_set(&claimer->problem, ERROR_PASSING, "cannot check the keys of new rules on %s: %s",
                  cache_spot_address(survey->spot)->text, survey->error.text);
    for (size_t i = 0; i < survey->claim_count; i++) {
        if (survey->claims[i].foreign)
            key_survey_explain(survey, &survey->claims[i], &claimer->problem);
        else if (survey->is_complete)
            routes_release(crew->routes, claimer->job->routes[i].index);
    }
    if (claimer->problem.text[0] && (survey->is_complete || log_due(&claimer->log_ms)))
        log_error("%s", claimer->problem.text);
    claimer_cancel(claimer);
    claimer->retry_at_ms = now_ms + pause_ms;
}

void claimer_tick(struct claimer *claimer, const struct crew *crew, uint32_t target, int64_t now_ms)
{
    if (claimer->job && job_finished(claimer->job))
        finish(claimer, crew, now_ms);
    if (!claimer->job && crew->may_start && crew->routes->targets[target].cache->up && now_ms >= claimer->retry_at_ms)
        start(claimer, crew, target);
}
