#include "core/unmatched.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/printable.h"
#include "core/routes.h"

/* How many deletes in a row have to miss. The less else speaks against the rule, the more. */
enum { MISSES_WITH_LOOKALIKES = 3, MISSES_WITHOUT = 20, MISSES_ON_WEAK_EVIDENCE = 100 };
enum { MAX_WARNINGS = 20 };

static bool share_cache(const struct route *a, const struct route *b)
{
    return a->target->server.setup == b->target->server.setup;
}

void unmatched_join(struct core *core, struct route *route)
{
    const struct rule *rule = route->rule;
    if (rule_writes(rule) || route_is_outbox(route))
        return;
    for (size_t i = route->id.index; !route->evidence && i-- > 0;) {
        const struct route *other = core->routes[i];
        if (other->evidence && share_cache(route, other) && rules_are_written_as_one(rule, other->rule))
            route->evidence = other->evidence;
    }
    route->evidence = route->evidence ? route->evidence : xcalloc(1, sizeof *route->evidence);
    route->evidence->route_count++;
}

void unmatched_leave(struct route *route)
{
    if (route->evidence && --route->evidence->route_count == 0) {
        free(route->evidence->complaint);
        free(route->evidence);
    }
    route->evidence = NULL;
}

void unmatched_note_key(struct route *route)
{
    struct delete_evidence *evidence = route->evidence;
    if (!evidence)
        return;
    if (evidence->complaint)
        log_info("%s has keys in the cache after all", route_label(route).text);
    route_set_problem(&evidence->complaint, NULL);
    evidence->has_had_keys = true;
    evidence->misses = 0;
}

void unmatched_note_answer(struct route *route, bool found_key)
{
    if (found_key)
        unmatched_note_key(route);
    else if (route->evidence)
        route->evidence->misses++;
}

static uint64_t misses_needed(const struct route *route, bool has_lookalikes)
{
    if (route->evidence->has_had_keys || route->target->cache->unlistable)
        return MISSES_ON_WEAK_EVIDENCE;
    return has_lookalikes ? MISSES_WITH_LOOKALIKES : MISSES_WITHOUT;
}

bool unmatched_is_suspect(const struct route *route)
{
    return route->evidence && route->evidence->misses >= misses_needed(route, true);
}

static bool has_just_reached(const struct delete_evidence *evidence, uint64_t misses)
{
    return evidence->examined_misses < misses && evidence->misses >= misses;
}

bool unmatched_awaits_census(const struct route *route)
{
    const struct delete_evidence *evidence = route->evidence;
    return evidence && !evidence->has_had_keys && !evidence->complaint &&
           (has_just_reached(evidence, misses_needed(route, true)) ||
            has_just_reached(evidence, misses_needed(route, false)));
}

/* A rule may say that the application seldom caches its keys, or list such keys beside ones that have been cached. */
static bool may_lack_keys(const struct core *core, const struct route *route)
{
    if (route->rule->config->seldom_cached)
        return true;
    FOR_EACH_ROUTE (other, core)
        if (other->evidence && other->evidence->has_had_keys && share_cache(route, other) &&
            strcmp(other->rule->config->name, route->rule->config->name) == 0)
            return true;
    return false;
}

static void describe(const struct route *route, const char *lookalikes, struct buf *out)
{
    const struct rule *rule = route->rule;
    const struct rule_config *config = rule_as_written(rule);
    const struct cache *cache = route->target->cache;
    buf_printf(out,
               "rule \"%s\" (%s) may not match the application's keys: none of %" PRIu64
               " deletes found one in cache \"%s\"",
               config->name, config->key, route->evidence->misses, cache->config->name);
    if (lookalikes[0])
        buf_printf(out, ", which has %s", lookalikes);
    else if (cache->unlistable)
        buf_add_text(out, ", whose keys cannot be listed; compare the rule's key with the application's");
    else
        buf_add_text(out, ", which has no key like that; stoker check looks further, and seldom_cached = true says "
                          "that this is as expected");
}

void unmatched_judge(const struct core *core, struct route *route, const char *lookalikes)
{
    struct delete_evidence *evidence = route->evidence;
    struct buf text = {0}, line = {0};
    evidence->examined_misses = evidence->misses;
    if (evidence->misses < misses_needed(route, lookalikes[0]) || (!lookalikes[0] && may_lack_keys(core, route)))
        return;
    describe(route, lookalikes, &text);
    printable_line(&line, buf_slice(&text));
    if (!evidence->complaint)
        log_warn("%s", buf_text(&line));
    route_set_problem(&evidence->complaint, buf_text(&line));
    buf_free(&text);
    buf_free(&line);
}

void unmatched_add_warnings(const struct core *core, struct buf *lines)
{
    const struct delete_evidence *shown[MAX_WARNINGS];
    size_t count = 0;
    FOR_EACH_ROUTE (route, core) {
        size_t place = 0;
        if (!route->evidence || !route->evidence->complaint || count == MAX_WARNINGS)
            continue;
        while (place < count && shown[place] != route->evidence)
            place++;
        if (place < count)
            continue;
        shown[count++] = route->evidence;
        buf_printf(lines, "%s\n", route->evidence->complaint);
    }
}
