#include "engine/loads.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/wait.h"
#include "capture/statements.h"
#include "engine/definitions.h"

#define LOAD_FILE "load"
#define HEADING "stoker-load 1 " /* the format's version; the period's start and end follow */

enum { LONGEST_LOAD_S = 24 * 3600, LONGEST_FILE = 100 };

void loads_resume(struct engine *engine)
{
    struct unlogged_period *period = &engine->feed.loads.period;
    struct buf path = {0}, text = {0};
    buf_printf(&path, "%s/" LOAD_FILE, engine->config->state_dir);
    if (file_read(buf_text(&path), LONGEST_FILE, &text) && slice_starts(buf_slice(&text), slice_of(HEADING))) {
        char *rest;
        period->since = strtoll(buf_text(&text) + strlen(HEADING), &rest, 10);
        period->until = strtoll(rest, NULL, 10);
    }
    buf_free(&path);
    buf_free(&text);
}

static bool save_period(const struct engine *engine, struct error *error)
{
    const struct unlogged_period *period = &engine->feed.loads.period;
    const char *directory = engine->config->state_dir;
    struct buf text = {0};
    buf_printf(&text, HEADING "%" PRId64 " %" PRId64 "\n", period->since, period->until);
    int failure = file_replace(directory, LOAD_FILE, buf_slice(&text)) ? 0 : errno;
    buf_free(&text);
    return !failure ||
           FAIL(error, "cannot write %s/" LOAD_FILE ": %s%s", directory, strerror(failure), file_advice(failure));
}

/* The period starts with the next second, so the caller's resync must not start before that. */
bool loads_expect(struct engine *engine, int64_t now, struct error *error)
{
    engine->feed.loads.period = (struct unlogged_period){now + 1, now + LONGEST_LOAD_S};
    wait_ms(1000);
    return save_period(engine, error);
}

static bool repair_all(struct engine *engine, const struct unlogged_signs *signs, struct error *error)
{
    if (!loads_expect(engine, signs->now, error))
        return false;
    statements_distrust_all(&engine->follower, CAUSE_UNLOGGED_GTIDS);
    routes_owe_all(&engine->routes, CAUSE_UNLOGGED_GTIDS);
    gtid_set_add_all(&engine->follower.decoder.position.gtids, &signs->purged);
    return definitions_read(engine, error);
}

/* Returns whether the table concerns a rule. */
static bool distrust_table(struct catalog *catalog, struct slice database, struct slice name)
{
    struct watched *watched = catalog_find(catalog, database, name);
    if (watched)
        catalog_distrust(catalog, watched, "a table has changed while a dump may be loading");
    return watched || catalog_note_candidate(catalog, database, name);
}

/* The period moves on in its file only once the resyncs are in the checkpoint. */
static bool repair_tables(struct engine *engine, const struct unlogged_signs *signs, struct error *error)
{
    struct unlogged_period *period = &engine->feed.loads.period;
    bool concerns_rules = false;
    for (struct slice rest = buf_slice(&signs->tables); rest.size > 0;) {
        struct slice database = slice_of(rest.data), name = slice_of(rest.data + database.size + 1);
        concerns_rules = distrust_table(&engine->catalog, database, name) || concerns_rules;
        rest = slice_after(rest, database.size + name.size + 2);
    }
    if (concerns_rules && !(definitions_read(engine, error) && progress_save_debts(&engine->progress, error)))
        return false;
    if (signs->tables_until <= period->since)
        return true;
    period->since = signs->tables_until;
    return (!concerns_rules && period->since < period->until) || save_period(engine, error);
}

bool loads_repair(struct engine *engine, struct error *error)
{
    struct unlogged_signs *signs = &engine->feed.loads.signs;
    const struct position *position = engine->routes.position;
    if (engine->follower.decoder.in_group || coordinate_before(position->at, signs->end))
        return true;
    bool has_gap = position->has_gtids && !gtid_set_covers(&position->gtids, &signs->purged);
    bool repaired = has_gap ? repair_all(engine, signs, error) : repair_tables(engine, signs, error);
    unlogged_free(signs);
    return repaired;
}
