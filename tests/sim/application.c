/*
 * The application reads a row from the source or a replica, and stores it some time later, over whatever the key holds
 * by then. It stands for any number of requests that have missed the cache.
 */
#include "sim/world.h"

/* Prefers a key that the commit changes, as only those can go wrong. */
static void choose_key(struct world *world, struct fill *fill, unsigned commit)
{
    for (int tries = 0; tries < 4 && (tries == 0 || database_stamp(world, commit, fill->key) != commit); tries++) {
        fill->key.kind = world->setup.kind_of_rule[below(world, world->setup.rules.count)];
        fill->key.id = below(world, key_count(world, fill->key.kind));
    }
    do
        fill->server = below(world, world->scenario.server_count);
    while (!server_has(&world->servers[fill->server], fill->key.kind));
}

/* The worst fill reads just before a commit is visible, and takes as long as it may. */
static void plan_fill(struct world *world, struct fill *fill)
{
    const struct scenario *s = &world->scenario;
    unsigned commit = 2 + below(world, s->commit_count);
    choose_key(world, fill, commit);
    fill->reader = below(world, READER_COUNT);
    fill->reader = s->has_reader[fill->reader] ? fill->reader : READER_SOURCE;
    int64_t early_ms = between(world, 1, chance(world, 50) ? 3 : 1000);
    fill->reads_ms = later(world->now_ms + 1, world->database.commits[commit].visible_ms[fill->reader] - early_ms);
    int64_t longest_ms = s->late_fill_window_ms && chance(world, 20) ? s->late_fill_window_ms : s->fill_window_ms;
    fill->stores_ms = fill->reads_ms + (chance(world, 30) ? longest_ms - 1 : between(world, 0, longest_ms - 1));
    world->filled_ms = later(world->filled_ms, fill->stores_ms);
}

/* What a server showed at some time is known in advance, so a read needs no step of its own. */
void application_plan(struct world *world)
{
    for (struct fill *fill = world->fills; fill < world->fills + world->scenario.fill_count; fill++) {
        unsigned commit = world->database.last;
        plan_fill(world, fill);
        while (world->database.commits[commit].visible_ms[fill->reader] > fill->reads_ms)
            commit--;
        fill->stamp = (uint8_t)database_value(world, commit, fill->key);
    }
}

void application_step(struct world *world)
{
    for (struct fill *fill = world->fills; fill < world->fills + world->scenario.fill_count; fill++) {
        if (!fill->stamp || !is_due(world, fill->stores_ms))
            continue;
        struct server *server = &world->servers[fill->server];
        bool is_late = fill->stores_ms - fill->reads_ms >= world->scenario.fill_window_ms;
        if (world->daemon.core || server->cache.config->kind != CACHE_EMBEDDED)
            server_store(server, fill->key, fill->stamp, is_late ? BY_LATE_FILL : BY_FILL);
        fill->stamp = 0;
    }
}
