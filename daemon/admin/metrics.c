#include "admin/pages.h"
#include "base/alloc.h"
#include "base/clock.h"

struct metric {
    const char *name, *help; /* a counter's name ends in _total */
    double value;
};

static bool answers_yes(const struct engine *engine, page_fn *page)
{
    struct buf ignored = {0};
    bool yes = page(engine, &ignored);
    buf_free(&ignored);
    return yes;
}

bool page_metrics(const struct engine *engine, struct buf *out)
{
    const struct dispatch *dispatch = &engine->dispatch;
    const struct audit_count *audit = &engine->auditor.total;
    uint64_t resyncs = 0, skipped = 0, doubts = 0, refused = 0;
    for (size_t i = 0; i < engine->routes.count; i++) {
        resyncs += engine->routes.at[i].sweep.paid;
        doubts += engine->routes.at[i].doubts;
        skipped += engine->routes.at[i].skipped_keys;
    }
    for (size_t i = 0; i < engine->routes.target_count; i++)
        refused += engine->routes.targets[i].cache->refused;
    const struct metric metrics[] = {
        {"healthy", "1 if /healthz answers 200.", answers_yes(engine, page_health)},
        {"ready", "1 if /readyz answers 200.", answers_yes(engine, page_readiness)},
        {"lag_seconds", "How long the stream has been behind an end of the binlog.",
         (double)timeline_lag_ms(&engine->timeline, clock_ms()) / 1000},
        {"rows_total", "Rows of watched tables read from the binlog.", (double)engine->follower.changes.row_count},
        {"effects_total", "First passes sent to cache servers.", (double)dispatch->first_passes},
        {"second_passes_total", "Second passes sent to cache servers.", (double)dispatch->second_passes},
        {"ledger_entries", "Keys that await a second pass.", (double)dispatch->ledger.count},
        {"ledger_bytes", "Memory of the ledger.", (double)dispatch->ledger.bytes},
        {"resyncs_total", "Finished resyncs, of one rule on one cache server each.", (double)resyncs},
        {"skipped_keys_total", "Keys that a cache cannot hold.", (double)skipped},
        {"refused_values_total", "Values that a cache refused, whose keys were deleted.", (double)refused},
        {"outbox_doubts_total", "Times that outbox entries may have been lost.", (double)doubts},
        {"audit_checked_total", "Cached keys that the audit compared with their rows.", (double)audit->checked},
        {"audit_consistent_total", "Those that were equal.", (double)audit->consistent},
        {"audit_consistent_ratio", "Their share in the last 30 audits.", auditor_ratio(&engine->auditor)},
    };
    for (const struct metric *m = metrics; m < metrics + COUNT(metrics); m++)
        buf_printf(out, "# HELP stoker_%s %s\n# TYPE stoker_%s %s\nstoker_%s %.15g\n", m->name, m->help, m->name,
                   strstr(m->name, "_total") ? "counter" : "gauge", m->name, m->value);
    return true;
}
