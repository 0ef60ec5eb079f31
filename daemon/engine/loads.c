#include "engine/loads.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/wait.h"
#include "engine/engine.h"

#define LOAD_FILE "load"
#define HEADING "stoker-load 1 " /* the format's version; the period's start and end follow */

enum { MAX_LOAD_S = 24 * 3600 };
enum { MAX_UNSEARCHED_S = 5 }; /* a little more than lies between two searches */

void loads_resume(struct engine *engine)
{
    struct unlogged_period *period = &engine->replica.loads.period;
    struct buf text = {0};
    if (state_dir_read(engine->config->state_dir, LOAD_FILE, &text) &&
        slice_starts(buf_slice(&text), slice_of(HEADING))) {
        char *rest;
        period->since = strtoll(buf_text(&text) + strlen(HEADING), &rest, 10);
        period->until = strtoll(rest, NULL, 10);
    }
    buf_free(&text);
}

static bool save_period(struct engine *engine, struct error *error)
{
    const struct unlogged_period *period = &engine->replica.loads.period;
    struct buf text = {0};
    buf_printf(&text, HEADING "%" PRId64 " %" PRId64 "\n", period->since, period->until);
    bool saved = state_dir_write(engine->config->state_dir, LOAD_FILE, buf_slice(&text), error);
    buf_free(&text);
    return saved;
}

/* The period starts with the next second, so the caller's resync must not start before that. */
bool loads_expect(struct engine *engine, int64_t now, struct error *error)
{
    engine->replica.loads.period = (struct unlogged_period){now + 1, now + MAX_LOAD_S};
    wait_ms(1000);
    return save_period(engine, error);
}

struct resync_cause loads_cause(void)
{
    return resync_cause_printf(
        RESYNC_BINLOG, "a gap in the binlog: the server has GTIDs that it never sent, as when a dump is loaded");
}

static void finish(struct engine *engine)
{
    unlogged_free(&engine->replica.loads.signs);
    if (engine->replica.state != REPLICA_STREAMING)
        replica_resume(engine);
}

static bool begin_period(struct engine *engine, struct error *error)
{
    return loads_expect(engine, engine->replica.loads.signs.now, error);
}

static void repair_all(struct engine *engine)
{
    struct resync_request request = {EVERY_RULE, loads_cause()};
    capture_invalidate_all(engine->capture, &request.cause);
    core_resync(engine->core, &request);
    capture_add_gtids(engine->capture, &engine->replica.loads.signs.purged);
    finish(engine);
}

/* Moves the period's start past the search. The file is rewritten only if a rule was concerned, or at the end. */
static void advance_period(struct engine *engine, bool concerns_rules)
{
    struct loads *loads = &engine->replica.loads;
    bool advances = loads->signs.tables_until > loads->period.since;
    if (advances)
        loads->period.since = loads->signs.tables_until;
    if (advances && (concerns_rules || loads->period.since >= loads->period.until))
        replica_run_step(engine, REPLICA_SAVING, save_period, finish);
    else
        finish(engine);
}

static void on_resyncs_saved(struct engine *engine)
{
    advance_period(engine, true);
}

/* The period moves on in its file only once the resyncs are in the checkpoint. */
static void on_tables_read(struct engine *engine)
{
    replica_save(engine, on_resyncs_saved);
}

/*
 * DDL moves a table's CREATE_TIME too, and so hides a load that came before it. That does no harm if the DDL has had
 * its own resync. If it has not, it is trusted only if the table was searched for until shortly before it.
 */
static bool is_explained_by_ddl(const struct engine *engine, const struct unlogged_table *table)
{
    struct streamed_ddl ddl = capture_last_ddl(engine->capture, table->database, table->name);
    return table->created && table->created <= ddl.ended &&
           (ddl.has_resynced || ddl.began <= engine->replica.loads.period.since + MAX_UNSEARCHED_S);
}

static void repair_tables(struct engine *engine)
{
    struct resync_cause cause = resync_cause_printf(RESYNC_BINLOG, "a table has changed while a dump may be loading");
    bool concerns_rules = false;
    struct unlogged_table table;
    for (struct slice rest = buf_slice(&engine->replica.loads.signs.tables); unlogged_next_table(&rest, &table);)
        if (!is_explained_by_ddl(engine, &table))
            concerns_rules =
                capture_invalidate_table(engine->capture, table.database, table.name, &cause) || concerns_rules;
    if (concerns_rules)
        apply_ask_server(engine, on_tables_read);
    else
        advance_period(engine, false);
}

void loads_repair(struct engine *engine)
{
    const struct unlogged_signs *signs = &engine->replica.loads.signs;
    const struct position *position = capture_position(engine->capture);
    if (offset_before(position->at, signs->end))
        return;
    if (position->has_gtids && !gtid_set_covers(&position->gtids, &signs->purged))
        replica_run_step(engine, REPLICA_SAVING, begin_period, repair_all);
    else
        repair_tables(engine);
}
