/* The tables that a rule follows: its `table`, and each `watch`. */
#include "base/alloc.h"
#include "config/sections.h"

static bool read_watch(struct reader *reader, const config_setting_t *group, struct watch_config *watch)
{
    char *table;
    const struct option options[] = {
        {"table", OPTION_TEXT, &table, .required = true},       {"bind", OPTION_PAIRS, .target = &watch->bind},
        {"lookup", OPTION_TEXT, .target = &watch->lookup},      {"where", OPTION_TEXT, .target = &watch->where},
        {"ignore", OPTION_TEMPLATES, .target = &watch->ignore}, {0},
    };
    if (!options_read(reader, group, options) || !parse_table_name(reader, group, "table", table, &watch->table))
        return false;
    return !watch->lookup || watch->bind.count == 0 ||
           REJECT(reader, group, "bind", "a lookup gives every field of the key: select them there, and remove bind");
}

static bool check_tables(struct reader *reader, const config_setting_t *group, const struct watch_options *written,
                         const struct rule_config *rule)
{
    if (rule->watch_count == 0 && rule->query)
        return REJECT(reader, group, NULL,
                      "a query needs a watch on each table that it reads: add watch = ( { table = ...; bind = { "
                      "field = \"column\"; }; } );");
    if (rule->watch_count == 0)
        return REJECT(reader, group, NULL, "table is missing: add it here");
    if (written->where && !written->table)
        return REJECT(reader, group, "where", "where is about one table: move it into a watch, or into the query");
    if (!rule->is_row_rule && rule->action != EFFECT_DELETE && !rule->query)
        return REJECT(reader, group, "watch", "a rule that stores and has a watch needs a query for its values");
    return true;
}

bool read_watches(struct reader *reader, const config_setting_t *group, const struct watch_options *written,
                  struct rule_config *rule)
{
    size_t count = groups_count(written->watch);
    rule->is_row_rule = count == 0 && !rule->query;
    rule->watches = reader_own(reader, xcalloc(count + 1, sizeof *rule->watches));
    if (written->table) {
        rule->watches[rule->watch_count++].where = written->where;
        if (!parse_table_name(reader, group, "table", written->table, &rule->watches->table))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!read_watch(reader, groups_get(written->watch, i), &rule->watches[rule->watch_count++]))
            return false;
    return check_tables(reader, group, written, rule);
}
