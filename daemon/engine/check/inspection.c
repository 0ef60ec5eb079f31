#include "engine/check/inspection.h"

#include <stdarg.h>
#include <stdio.h>

#include "engine/check/breadth.h"
#include "engine/check/caches.h"
#include "engine/check/claims.h"
#include "engine/check/fit.h"
#include "engine/check/grants.h"
#include "engine/check/host.h"
#include "engine/check/overlap.h"
#include "engine/check/servers.h"
#include "engine/check/settings.h"

void inspection_blame(const struct inspection *inspection, const struct rule *rule, unsigned line, const char *format,
                      ...)
{
    char text[sizeof(struct error){0}.text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    problems_add(inspection->problems, ERROR_CONFIG, line, "rule \"%s\": %s", rule->config->name, text)->is_warning =
        !inspection_is_new(inspection, rule->index);
}

const struct pattern *inspection_pattern(const struct inspection *inspection, uint32_t rule)
{
    const struct plan *plan = catalog_plan(inspection->catalog, rule);
    return plan ? plan->pattern : NULL;
}

void inspect_rules(const struct inspection *inspection)
{
    if (inspection->catalog) {
        fit_check(inspection);
        overlap_check(inspection);
        breadth_check_templates(inspection);
    }
    servers_check_readers(inspection);
    caches_check(inspection);
    if (inspection->is_thorough || inspection->unsurveyed)
        claims_check(inspection);
}

/* A refresh stops at a table that may not be read, and can come upon new ones: the parents of foreign keys. */
static bool load_catalog(const struct inspection *inspection, struct catalog *catalog)
{
    struct error error;
    grants_set_aside_unreadable(inspection, catalog);
    while (!catalog_refresh(catalog, inspection->sql, inspection->server, &error)) {
        if (grants_set_aside_unreadable(inspection, catalog) == 0) {
            problems_add(inspection->problems, error.kind, inspection->config->source.origin.line, "%s", error.text);
            return false;
        }
    }
    return true;
}

void inspect_all(const struct config *config, struct rules *rules, struct problems *problems)
{
    struct server server;
    struct catalog catalog = {0};
    struct inspection inspection = {config, problems, .is_thorough = true, .server = &server};
    host_check(&inspection);
    if ((inspection.sql = servers_check_source(&inspection, &server))) {
        catalog_init(&catalog, rules, &server);
        inspection.catalog = load_catalog(&inspection, &catalog) ? &catalog : NULL;
    }
    if (inspection.catalog) {
        grants_check_tables(&inspection);
        settings_check_filters(&inspection);
    }
    inspect_rules(&inspection);
    catalog_free(&catalog);
    sql_close(inspection.sql);
}
