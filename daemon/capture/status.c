#include "capture/state.h"

#include "base/alloc.h"
#include "catalog/merges.h"

struct table_status {
    struct saved_table saved;         /* with fingerprint 0 while the definition is not known */
    struct binlog_offset holds_from;  /* a start from before this could miss a change of the table */
    struct column_list dropped_rules; /* if the table is gone, and only patterns have rules for it: those rules */
};

void status_free_copies(struct capture_status *status)
{
    for (size_t i = 0; i < status->table_count; i++)
        free(status->tables[i].dropped_rules.at);
    free(status->tables);
    free_strings(status->problems, status->rule_count);
}

static bool is_dropped_member(const struct catalog *catalog, const struct watched *watched)
{
    bool is_dropped = watched_is_absent(watched);
    for (size_t i = 0; is_dropped && i < watched->bindings.count; i++)
        is_dropped = catalog_rule_at(catalog, watched, i)->table_pattern != NULL;
    return is_dropped;
}

static struct table_status describe(const struct capture *capture, const struct watched *watched)
{
    const struct catalog *catalog = &capture->catalog;
    bool is_known = !watched->stale && !watched->changed && !watched->trouble &&
                    !(capture->server_restarted && watched_is_volatile(watched, capture->server_crashed));
    struct table_status table = {{watched->database, watched->name, is_known ? watched->fingerprint : 0,
                                  is_known ? watched->alteration.definition : NULL},
                                 .holds_from = watched->proven_from};
    if (merges_are_open(catalog, watched, table.holds_from))
        table.holds_from = catalog->truncations.answered_at;
    if (is_known && is_dropped_member(catalog, watched))
        for (size_t i = 0; i < watched->bindings.count; i++)
            column_list_add(&table.dropped_rules, catalog_rule_at(catalog, watched, i)->index);
    return table;
}

void status_copy_tables(struct capture *capture)
{
    struct capture_status *status = &capture->status;
    while (status->table_count < capture->catalog.table_count)
        APPEND(status->tables, status->table_count);
    for (size_t i = 0; i < capture->catalog.dirty_count; i++) {
        const struct watched *watched = capture->catalog.dirty[i];
        free(status->tables[watched->number].dropped_rules.at);
        status->tables[watched->number] = describe(capture, watched);
    }
}

void status_copy_problems(struct capture *capture)
{
    const struct catalog *catalog = &capture->catalog;
    struct capture_status *status = &capture->status;
    struct error error;
    while (status->rule_count < catalog->rule_count)
        APPEND(status->problems, status->rule_count);
    for (uint32_t rule = 0; rule < catalog->rule_count; rule++) {
        bool is_broken = catalog_rule_is_broken(catalog, rule) && !catalog->rules->at[rule]->retired &&
                         !catalog_check_rule(catalog, rule, &error);
        free(status->problems[rule]);
        status->problems[rule] = is_broken ? xstrdup(error.text) : NULL;
    }
}

uint64_t capture_row_count(const struct capture *capture)
{
    return capture->changes.row_count;
}

bool capture_has_definitions(const struct capture *capture)
{
    return capture->has_definitions;
}

const char *capture_rule_problem(const struct capture *capture, struct rule_id rule)
{
    return rule.index < capture->status.rule_count ? capture->status.problems[rule.index] : NULL;
}

void capture_describe_tables(const struct capture *capture, struct checkpoint *checkpoint,
                             bool (*has_resync)(void *context, struct rule_id rule), void *context)
{
    for (size_t i = 0; i < capture->status.table_count; i++) {
        const struct table_status *table = &capture->status.tables[i];
        bool holds = !offset_before(checkpoint->position.at, table->holds_from);
        bool is_needed = !holds || table->dropped_rules.count == 0;
        for (size_t j = 0; !is_needed && j < table->dropped_rules.count; j++)
            is_needed = has_resync(context, (struct rule_id){table->dropped_rules.at[j]});
        if (is_needed)
            *APPEND(checkpoint->tables, checkpoint->table_count) =
                holds ? table->saved : (struct saved_table){table->saved.database, .name = table->saved.name};
    }
}
