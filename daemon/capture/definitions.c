/*
 * Brings the catalog up to date. A changed definition is read first and the binlog's end after it, so the definition is
 * proven from that end on: any later DDL will be in the stream. Earlier rows may have had another definition.
 */
#include "capture/state.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "catalog/alteration.h"

/* A GRANT, a repair or the end of a lock need not be in the binlog, so the server is asked again after a while. */
enum { REFUSAL_RETRY_MS = 3000, FIRST_LOCK_RETRY_MS = 500, MAX_LOCK_RETRY_MS = 4000 };
/* The statements of a migration share a connection. It is not kept for long, as a GRANT needs a new one to show. */
enum { CONNECTION_MS = 250 };

void definitions_free(struct definitions *definitions)
{
    free(definitions->plans);
    free(definitions->redefined);
    free(definitions->resyncs);
}

void definitions_adopt_rules(struct capture *capture)
{
    if (capture->catalog.rules)
        catalog_adopt_rules(&capture->catalog);
    transaction_add_rules(&capture->transaction, capture->rules->count);
    capture_want_refresh(capture);
}

void definitions_close_windows(struct capture *capture)
{
    if (alteration_close_windows(&capture->catalog, capture->decoder.position.at))
        capture_want_refresh(capture);
}

void definitions_retry(struct capture *capture)
{
    int64_t now_ms = clock_coarse_ms();
    definitions_close_windows(capture);
    if (capture->sql && now_ms >= capture->sql_expires_ms)
        definitions_disconnect(capture);
    if (capture->lock_retry.pause_ms && backoff_is_due(&capture->lock_retry, now_ms)) {
        catalog_retry_locked(&capture->catalog);
        capture_want_refresh(capture);
    }
    if (now_ms < capture->refusal_retry_ms)
        return;
    if (capture->refusal_retry_ms && catalog_retry(&capture->catalog))
        capture_want_refresh(capture);
    capture->refusal_retry_ms = now_ms + REFUSAL_RETRY_MS;
}

struct catalog *capture_catalog(struct capture *capture)
{
    return &capture->catalog;
}

static bool check_filters(struct capture *capture, struct sql *sql, struct error *error)
{
    bool filtered = false;
    bool checked = catalog_check_filters(&capture->catalog, sql, &capture->server, &filtered, error);
    if (filtered && capture->options.logs_problems && !capture->has_definitions)
        log_warn(
            "the source has binlog_do_db or binlog_ignore_db, which filter TRUNCATE and other DDL by the session's "
            "default database: stoker misses such a statement unless that is a logged one");
    return checked;
}

static bool refresh(struct capture *capture, struct sql *sql, struct error *error)
{
    struct binlog_offset *end = &capture->definitions.from;
    capture->is_refreshed = catalog_refresh(&capture->catalog, sql, &capture->server, error) &&
                            check_filters(capture, sql, error) && server_end_offset(sql, end, error);
    transaction_add_rules(&capture->transaction, capture->rules->count);
    if (capture->is_refreshed && capture->options.keeps_snapshots)
        cascades_update(&capture->cascades, *end);
    return capture->is_refreshed;
}

void definitions_disconnect(struct capture *capture)
{
    sql_close(capture->sql);
    capture->sql = NULL;
}

static struct sql *own_connection(struct capture *capture, struct error *error)
{
    if (!capture->sql || clock_coarse_ms() >= capture->sql_expires_ms) {
        definitions_disconnect(capture);
        capture->sql = server_connect(&capture->server, SQL_READ_TIMEOUT_S, error);
        capture->sql_expires_ms = clock_coarse_ms() + CONNECTION_MS;
    }
    return capture->sql;
}

/* The first refresh waits for locks, as the checks of a start must see every table and query. */
bool capture_ask(struct capture *capture, struct sql *sql, struct error *error)
{
    bool is_lent = sql != NULL;
    sql = is_lent ? sql : own_connection(capture, error);
    bool answered =
        sql && sql_wait_briefly(sql, capture->has_definitions, error) &&
        (capture->question != QUESTION_NONE ? statements_answer(capture, sql, error) : refresh(capture, sql, error)) &&
        (!is_lent || sql_wait_briefly(sql, false, error));
    if (!answered)
        definitions_disconnect(capture);
    return answered;
}

static void report_problem(const struct capture *capture, uint32_t rule)
{
    const struct catalog *catalog = &capture->catalog;
    struct error error;
    if (!capture->options.logs_problems || catalog_check_rule(catalog, rule, &error))
        return;
    if (catalog->bound[rule].obstacle)
        log_error("%s; until then its keys may go stale", error.text);
    else if (catalog_rule_is_broken(catalog, rule))
        log_error("%s; until then its keys are deleted", error.text);
    else
        log_warn("%s", error.text);
}

/* A replay is of the stretch before the checkpoint, whose definitions need not have held there. */
static void restore_tables(struct capture *capture, const struct checkpoint *saved)
{
    struct catalog *catalog = &capture->catalog;
    struct binlog_offset holds_from =
        capture->options.trusts_definitions ? capture->definitions.from : (struct binlog_offset){0};
    for (size_t i = 0; saved && i < saved->table_count; i++) {
        const struct saved_table *table = &saved->tables[i];
        struct watched *watched = catalog_find(catalog, slice_of(table->database), slice_of(table->name));
        if (!watched || watched->has_cause)
            continue;
        watched->changed = watched->fingerprint != table->fingerprint;
        alteration_restore(watched, table->definition, holds_from);
    }
    for (size_t i = 0; i < catalog->table_count; i++) {
        const struct watched *watched = catalog->tables[i];
        for (size_t j = 0; !watched->changed && j < watched->bindings.count; j++)
            report_problem(capture, catalog_rule_at(catalog, watched, j)->index);
    }
}

static void invalidate_volatile_tables(struct catalog *catalog, bool after_crash)
{
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        if (watched_is_volatile(watched, after_crash)) {
            watched->changed = watched->has_cause = true;
            watched->cause =
                resync_cause_printf(RESYNC_SOURCE, "the source restarted or changed, and %s.%s has no transactions",
                                    watched->database, watched->name);
        }
    }
}

static void add_resync(struct capture *capture, const struct watched *watched, uint32_t rule,
                       const struct resync_cause *cause)
{
    struct definitions *definitions = &capture->definitions;
    *APPEND(definitions->resyncs, definitions->resync_count) =
        (struct definition_resync){{{rule}, *cause}, watched->database, watched->name};
}

static struct resync_cause cause_of(const struct watched *watched)
{
    if (watched->has_cause)
        return watched->cause;
    if (watched->alteration.has_statement)
        return watched->alteration.cause;
    return resync_cause_printf(RESYNC_DEFINITION, "the definition of %s.%s has changed", watched->database,
                               watched->name);
}

static void resync_dependents(struct capture *capture, const struct watched *watched)
{
    struct resync_cause cause = cause_of(watched);
    for (struct dependent each = {0}; catalog_next_dependent(&capture->catalog, watched, &each);) {
        bool is_own = each.how != DEPENDS_BY_CASCADE;
        capture->definitions.redefined[each.rule] |= is_own;
        if (is_own || watched_is_opaque(watched))
            report_problem(capture, each.rule);
        if (is_own || !alteration_spares_children(watched))
            add_resync(capture, watched, each.rule, &cause);
    }
}

static void resync_altered(struct capture *capture, const struct watched *watched)
{
    for (size_t i = 0; i < watched->bindings.count; i++) {
        const struct binding *binding = watched_binding(&capture->catalog, watched, i);
        enum difference difference = alteration_judge(&capture->catalog, binding);
        if (difference == DIFFERS_NOT)
            continue;
        capture->definitions.redefined[binding->rule] = true;
        report_problem(capture, binding->rule);
        struct resync_cause cause = cause_of(watched);
        if (difference == DIFFERS_BY_NEW_COLUMN)
            cause.reason = RESYNC_NEW_COLUMN;
        else if (difference == DIFFERS_IN_KEYS && !RESYNC_REASONS[cause.reason].loses_rows)
            cause.reason = RESYNC_DDL;
        add_resync(capture, watched, binding->rule, &cause);
    }
}

static void take_table(struct capture *capture, struct watched *watched)
{
    bool is_compared = alteration_compare(watched);
    if (is_compared)
        resync_altered(capture, watched);
    else if (watched->changed)
        resync_dependents(capture, watched);
    alteration_end(&capture->catalog, watched, capture->definitions.from);
    if (!watched->changed)
        return;
    if (watched_is_followed(watched))
        transaction_invalidate_prepared(&capture->transaction);
    if (!capture->options.trusts_definitions)
        watched->proven_from = capture->definitions.from;
    watched->alteration.keeps_keys = is_compared;
    watched->changed = false;
}

/* A query that a lock left unbound has only deleted keys meanwhile, so its prefill must start over. */
static void take_plans(struct capture *capture)
{
    struct catalog *catalog = &capture->catalog;
    struct definitions *definitions = &capture->definitions;
    definitions_free(definitions);
    *definitions = (struct definitions){xcalloc(catalog->rule_count + 1, sizeof *definitions->plans),
                                        xcalloc(catalog->rule_count + 1, sizeof *definitions->redefined),
                                        catalog->rule_count, .from = definitions->from};
    for (uint32_t rule = 0; rule < catalog->rule_count; rule++) {
        struct bound_rule *bound = &catalog->bound[rule];
        const struct rule_config *config = catalog->rules->at[rule]->config;
        if (bound->locked && !bound->was_locked && capture->options.logs_problems)
            log_info("rule \"%s\": a table of its query is locked, so changes delete its keys for now", config->name);
        definitions->plans[rule] = catalog_plan(catalog, rule);
        definitions->redefined[rule] = bound->was_locked && !bound->locked;
        bound->was_locked = bound->locked;
    }
}

static void schedule_lock_retry(struct capture *capture)
{
    int64_t now_ms = clock_coarse_ms();
    if (!catalog_has_locked(&capture->catalog))
        backoff_reset(&capture->lock_retry);
    else if (backoff_is_due(&capture->lock_retry, now_ms))
        backoff_fail(&capture->lock_retry, now_ms, FIRST_LOCK_RETRY_MS, MAX_LOCK_RETRY_MS);
}

const struct definitions *capture_take_definitions(struct capture *capture, const struct checkpoint *saved)
{
    struct catalog *catalog = &capture->catalog;
    if (!capture->is_refreshed)
        return NULL;
    if (!capture->has_definitions)
        restore_tables(capture, saved);
    if (capture->server_restarted)
        invalidate_volatile_tables(catalog, capture->server_crashed);
    take_plans(capture);
    for (size_t i = 0; i < catalog->dirty_count; i++) {
        struct watched *watched = catalog->dirty[i];
        take_table(capture, watched);
        watched->has_cause = watched->has_cause && watched->locked; /* its new definition has yet to be seen */
    }
    capture->is_refreshed = capture->needs_refresh = capture->captured.needs_refresh = false;
    capture->server_restarted = capture->server_crashed = false;
    capture->has_definitions = true;
    schedule_lock_retry(capture);
    status_copy_tables(capture);
    status_copy_problems(capture);
    catalog_clean(catalog);
    return &capture->definitions;
}
