/* Runs one seed: steps every model in turn, and jumps the clock to whatever is due next. */
#include "sim/world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

static const struct world *running; /* for the log, which has no context */

static void print_line(const struct world *world, const char *label, const char *format, va_list args)
{
    printf("seed %" PRIu64 " at %6" PRId64 " ms: %s", world->seed, world->now_ms - START_MS, label);
    vprintf(format, args);
    putchar('\n');
}

void trace_line(const struct world *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(world, "", format, args);
    va_end(args);
}

void fail(const struct world *world, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(world, "FAILED: ", format, args);
    va_end(args);
    fflush(stdout);
    _Exit(1);
}

/* These two stand in for base/log.c, which reads the real clock. */
void log_write_at(struct log_site *site, enum log_level level, const char *format, ...)
{
    va_list args;
    (void)site, (void)level;
    va_start(args, format);
    if (running->traces)
        print_line(running, "log: ", format, args);
    va_end(args);
}

bool log_due(int64_t *next_ms)
{
    *next_ms = 0;
    return true;
}

/* Nothing is promised of commits from before the first checkpoint, so they wait for it. */
static bool is_ready(struct world *world)
{
    return world->daemon.saved.size > 0 && (world->scenario.starts_cold || !check_unfinished(world));
}

static void begin(struct world *world)
{
    world->began_ms = world->now_ms;
    TRACE(world, "the commits begin");
    database_plan(world);
    application_plan(world);
    faults_plan(world);
    world->next_ms = world->now_ms + 1;
}

static bool is_quiet(const struct world *world)
{
    return world->began_ms != NEVER && world->now_ms > world->began_ms + world->scenario.active_ms &&
           world->now_ms > world->filled_ms && world->now_ms > world->faults.over_ms;
}

static void step(struct world *world)
{
    world->now_ms = world->next_ms;
    world->next_ms = world->now_ms + world->scenario.tick_ms;
    database_step(world);
    servers_step(world);
    application_step(world);
    faults_step(world);
    daemon_step(world);
    check_keys(world);
    if (world->began_ms == NEVER && is_ready(world))
        begin(world);
}

void world_run(uint64_t seed, enum omission omission, bool traces)
{
    struct world *world = xcalloc(1, sizeof *world);
    running = world;
    world->seed = world->random = seed;
    world->random = draw(world);
    world->traces = traces;
    world->now_ms = world->next_ms = START_MS;
    world->began_ms = world->faults.first_ms = NEVER;
    scenario_choose(world, omission);
    setup_init(world);
    database_init(world);
    servers_init(world);
    do {
        step(world);
        if (world->now_ms > check_deadline_ms(world) && check_unfinished(world))
            fail(world, "all has long been quiet, but %s", check_unfinished(world));
    } while (!is_quiet(world) || check_unfinished(world));
    TRACE(world, "passed");
    daemon_free(world);
    servers_free(world);
    setup_free(world);
    free(world);
}
