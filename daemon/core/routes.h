/* Makes a route for each rule on each of its cache servers, keeps each in its state, and says which keys it takes. */
#pragma once

#include "core/state.h"

/* Adds the routes of the rules that have none yet. Returns the index of the first. */
size_t routes_add(struct core *core, const struct rules *rules);
/* Adds a route for keys that no rule makes any more. It takes the pattern, and is swept. */
struct route *routes_add_retired(struct core *core, struct target *target, struct pattern *pattern,
                                 enum resync_reason reason);
void routes_free(struct core *core);

/* The only way in which a route's state changes. `why` is for the assertion's message. */
void route_move(struct route *route, enum route_state state, const char *why);

/* When one rule deletes a key that another prefills, the other takes it, and reads it again. Returns the taker. */
struct route *routes_find_taker(const struct core *core, struct route *route, struct effect *effect);
/*
 * Makes a rule's effect what one of its routes is to have, and returns the route that takes it: that one, another that
 * prefills the key, or NULL. Go through the rule's routes in order, with the same `home`.
 */
struct route *routes_aim(struct core *core, struct route *route, struct effect *effect, size_t *home);
/*
 * Whether the route is not held, and its cache can hold the key. Counts and reports the keys that it cannot and those
 * that another daemon owns, and remembers those that a resync would miss.
 */
bool route_admit(struct core *core, struct route *route, struct slice key);
/* The route has a row with this key, which falls outside its pattern. */
void route_note_colon(struct route *route, struct slice key);

/* The plan by which the route's values are read from the database; NULL if its keys can only be deleted. */
struct plan *route_plan(const struct core *core, const struct route *route);
/* Whether the route has keys that may be stale, and that nothing but a flush can reach. */
bool route_needs_flush(const struct route *route);
/* What the checkpoint knows a route by; 0 if it is retired. */
uint64_t route_fingerprint(const struct route *route);
/* The cache server that the checkpoint knows by this name, or NULL. */
struct target *routes_find_target(const struct core *core, const char *name);
struct route_label route_label(const struct route *route);
/* Replaces one of a route's problems with a copy of `text`, or with NULL. */
void route_set_problem(char **problem, const char *text);

/* Notes why the route's sweep or prefill has failed, logs that now and then, and backs off. */
void route_fail(struct core *core, struct route *route, enum read_kind kind, const char *why);

static inline bool route_is_outbox(const struct route *route)
{
    return route->rule && route->rule->config->kind == RULE_OUTBOX;
}

/* Whether its keys come from a rule's tables. A retired route has no rule, and nothing can rebuild the outbox. */
static inline bool route_can_resync(const struct route *route)
{
    return route->rule && !route_is_outbox(route);
}

static inline bool route_stores_rows(const struct route *route)
{
    return route_can_resync(route) && rule_stores(route->rule);
}

/* Its rule's plan, whatever the action; NULL if there is none. */
static inline struct plan *route_key_plan(const struct core *core, const struct route *route)
{
    return route->rule ? core->rules[route->rule->index].plan : NULL;
}

static inline bool route_is_prefilled(const struct route *route)
{
    return route->rule && route->rule->config->prefill;
}

/* Whether its keys are members of shared structures that have to be whole or absent. */
static inline bool route_has_structures(const struct route *route)
{
    return route_is_prefilled(route) && route->pattern && route->pattern->structure;
}

/* Whether it holds only the keys that clients have missed, so that a change leaves any other key absent. */
static inline bool route_is_on_demand(const struct route *route)
{
    return route->rule && route->rule->config->read_through && !route->rule->config->prefill;
}

/* The store keeps no client's value under such a route's pattern. But colon keys lie outside that. */
static inline bool route_has_late_fills(const struct route *route)
{
    return !route_is_on_demand(route) || route->colon_keys.count > 0;
}
