#include "core/activity.h"

#include "base/per_row.h"
#include "core/causes.h"
#include "core/unmatched.h"

/* A lookup is no sample, but the keys that it finds can be. */
OUT_OF_LINE bool activity_take_sample(struct core *core, struct route *route, const struct effect *effect)
{
    int64_t *due_ms = &route->activity.sample_due_ms;
    if (effect->op == EFFECT_LOOKUP)
        return false;
    *due_ms = (*due_ms > core->now_ms ? *due_ms : core->now_ms) + SAMPLE_EVERY_MS;
    if (core->config->audit_interval_ms > 0)
        causes_note_change(core, route, effect);
    return route_only_deletes(route) && effect->op == EFFECT_DELETE;
}

void activity_take_answers(struct core *core, struct cache *cache)
{
    struct delete_answer answer;
    for (size_t at = 0; at < cache->answers.size; at += sizeof answer) {
        memcpy(&answer, cache->answers.data + at, sizeof answer);
        struct route *route = core->routes[answer.route.index];
        route->activity.sampled_deletes++;
        route->activity.found_deletes += answer.found_key;
        if (!cache->hides_misses)
            unmatched_note_answer(route, answer.found_key);
    }
    buf_free(&cache->answers);
}
