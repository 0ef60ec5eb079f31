/* The tables that a rule follows: its `table`, and each `watch`. */
#include "base/alloc.h"
#include "config/sections.h"

bool templates_have_field(const config_setting_t *templates, const char *name)
{
    for (int i = 0; templates && i < config_setting_length(templates); i++)
        if (templates_have_field(config_setting_get_elem(templates, (unsigned)i), name))
            return true;
    const char *text = templates ? config_setting_get_string(templates) : NULL;
    while (text && (text = strchr(text, '{'))) {
        text++;
        if (slice_is_nocase(slice_trim((struct slice){text, strcspn(text, "|}")}, " "), name))
            return true;
    }
    return false;
}

/* With a wrong name, the field would quietly come from the column of its own name. */
static bool check_bind(struct parser *parser, const config_setting_t *rule, const config_setting_t *group,
                       const struct pairs *bind)
{
    for (size_t i = 0; i < bind->count; i++)
        if (!templates_have_field(config_setting_get_member(rule, "key"), bind->at[i].name) &&
            !templates_have_field(config_setting_get_member(rule, "field"), bind->at[i].name))
            return REJECT(parser, group, "bind", "the key has no field {%s}: write bind = { field = \"column\"; }",
                          bind->at[i].name);
    return true;
}

/* Leaves `*events` alone if the group has no `on`. */
static bool parse_events(struct parser *parser, const config_setting_t *group, struct texts on,
                         const struct rule_config *rule, unsigned *events)
{
    static const char *const names[] = {"insert", "update", "delete", NULL}; /* in the order of their bits */
    if (!config_setting_get_member(group, "on"))
        return true;
    if (on.count == 0)
        return REJECT(parser, group, "on", "on lists no event: write on = [\"insert\"], or remove it");
    if (rule->action != EFFECT_DELETE || rule->query)
        return REJECT(parser, group, "on",
                      "a rule that stores or has a query must follow every change, or its keys go stale: remove on");
    *events = 0;
    for (unsigned i = 0, index; i < on.count; i++) {
        if (!option_choose(parser, group, "on", on.at[i], names, &index))
            return false;
        *events |= 1U << index;
    }
    return true;
}

static bool read_watch(struct parser *parser, const config_setting_t *group, const struct rule_config *rule,
                       struct watch_config *watch)
{
    char *table;
    struct texts on = {0};
    const struct option options[] = {
        {"table", OPTION_TEXT, &table, .required = true},
        {"bind", OPTION_PAIRS, .target = &watch->bind},
        {"lookup", OPTION_TEXT, .target = &watch->lookup},
        {"where", OPTION_TEXT, .target = &watch->where},
        {"ignore", OPTION_TEMPLATES, .target = &watch->ignore},
        {"on", OPTION_TEXTS, .target = &on},
        {0},
    };
    if (!options_read(parser, group, options) || !parse_table_name(parser, group, "table", table, &watch->table) ||
        !parse_events(parser, group, on, rule, &watch->events))
        return false;
    return !watch->lookup || watch->bind.count == 0 ||
           REJECT(parser, group, "bind", "a lookup gives every field of the key: select them there, and remove bind");
}

static bool check_tables(struct parser *parser, const config_setting_t *group, const struct watch_options *written,
                         const struct rule_config *rule)
{
    if (rule->database && rule->kind != RULE_WATCHES)
        return REJECT(parser, group, "database", "database is for a query: remove it, and write \"database.table\"");
    if (rule->watch_count == 0 && !rule->query)
        return REJECT(parser, group, NULL, "table is missing: add it here");
    if (written->where && !written->table)
        return REJECT(parser, group, "where", "where is about one table: move it into a watch, or into the query");
    if (rule->kind == RULE_WATCHES && rule->action != EFFECT_DELETE && !rule->query)
        return REJECT(parser, group, "watch", "a rule that stores and has a watch needs a query for its values");
    return true;
}

bool read_watches(struct parser *parser, const config_setting_t *group, const struct watch_options *written,
                  struct rule_config *rule)
{
    size_t count = groups_count(written->watch);
    if (count > 0 || rule->query)
        rule->kind = RULE_WATCHES;
    rule->watches = parser_own(parser, xcalloc(count + 1, sizeof *rule->watches));
    unsigned events = 0;
    if (!parse_events(parser, group, written->on, rule, &events))
        return false;
    for (size_t i = 0; i <= count; i++)
        rule->watches[i].events = events;
    if (written->table) {
        rule->watches[rule->watch_count++].where = written->where;
        if (!parse_table_name(parser, group, "table", written->table, &rule->watches->table))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        const config_setting_t *setting = groups_get(written->watch, i);
        struct watch_config *watch = &rule->watches[rule->watch_count++];
        if (!read_watch(parser, setting, rule, watch) || !check_bind(parser, group, setting, &watch->bind))
            return false;
    }
    return check_tables(parser, group, written, rule);
}
