#include "check/room.h"

#include "core/prefill_size.h"
#include "reads/scan.h"

enum { SAMPLE_ROWS = 100 };

static bool add_bytes(void *bytes, const struct effect *effect, const struct value *row)
{
    (void)row;
    *(uint64_t *)bytes += prefill_bytes(effect);
    return true;
}

/* Gives 0 for a query rule, whose keys would have to be counted, and for a table that other checks find unreadable. */
static uint64_t estimate_bytes(const struct inspection *inspection, const struct plan *plan)
{
    if (!plan || plan->action == EFFECT_DELETE || plan->watches)
        return 0;
    uint64_t bytes = 0;
    struct scan scan = {.plan = plan, .extent = SCAN_SAMPLE, .limit = SAMPLE_ROWS};
    bool read =
        scan_chunk(&scan, inspection->sql, SAMPLE_ROWS, &(struct sink){NULL, add_bytes, &bytes}, &(struct error){0});
    scan_free(&scan);
    if (!read || scan.rows == 0)
        return 0;
    uint64_t rows = plan->table->estimated_rows;
    return scan.rows < SAMPLE_ROWS || rows < scan.rows ? bytes : bytes * rows / scan.rows;
}

static void check_store(const struct inspection *inspection, size_t index)
{
    const struct cache_config *cache = &inspection->config->caches[index];
    struct prefill_total total = {0};
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct rule *rule = inspection_rule(inspection, i);
        if (rule->config->prefill && rule_uses_cache(rule->config, index))
            prefill_total_add(&total, rule, estimate_bytes(inspection, catalog_plan(inspection->catalog, i)));
    }
    struct buf text = {0};
    if (prefill_total_explain(&total, cache, 0, &text))
        problems_warn(inspection->problems, origin_line(&cache->origin, "memory"), "by the server's row estimates, %s",
                      buf_text(&text));
    buf_free(&text);
}

void room_check(const struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->config->cache_count; i++)
        if (inspection->config->caches[i].kind == CACHE_EMBEDDED)
            check_store(inspection, i);
}
