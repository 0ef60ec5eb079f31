#include "cli/explain/subject.h"

#include "base/alloc.h"
#include "cli/explain/ids.h"
#include "model/tuple.h"
#include "source/literal.h"
#include "source/select.h"

static bool is_capture(const struct rule *rule, const char *name)
{
    return rule->table_pattern && template_find_field(&rule->table_pattern->names->template, name) >= 0;
}

/* The rule for another key of the same rule and table; NULL if there is none. */
static const struct rule *find_sibling(const struct subject *subject, const struct rule *rule,
                                       const struct rule_config *written)
{
    const struct rules *rules = subject->catalog->rules;
    for (size_t i = 0; i < rules->count; i++) {
        const struct member_config *own = rule->member, *other = rules->at[i]->member;
        if (rule_as_written(rules->at[i]) == written && (!own || !other ||
                                                         (strcmp(other->leader.database, own->leader.database) == 0 &&
                                                          strcmp(other->leader.name, own->leader.name) == 0)))
            return rules->at[i];
    }
    return NULL;
}

/* A rule's keys are neighbours in the config, and share their watches. */
static void list_keys(struct subject *subject)
{
    const struct rule_config *end = subject->config->rules + subject->config->rule_count;
    for (const struct rule_config *key = subject->rule; key < end && key->watches == subject->rule->watches; key++)
        APPEND(subject->keys, subject->key_count)->written = key;
}

static bool refuse_unmatched(const struct subject *subject, const char *detail, struct error *error)
{
    const struct rules *rules = subject->catalog->rules;
    struct table_name table = {"", ""};
    for (size_t i = 0; i < rules->table_pattern_count; i++)
        if (rules->table_patterns[i]->config == subject->rule)
            table = rules->table_patterns[i]->leader;
    return REFUSE(error, "rule \"%s\": no table matches %s.%s%s", subject->rule->name, table.database,
                  table.name[0] ? table.name : "*", detail);
}

/* Any plan of the rule, for the names and types of its columns. */
static const struct plan *find_any_plan(const struct subject *subject, struct error *error)
{
    const struct catalog *catalog = subject->catalog;
    refuse_unmatched(subject, "", error);
    for (uint32_t i = 0; i < catalog->rule_count; i++)
        if (rule_as_written(catalog->rules->at[i]) == subject->rule && catalog_check_rule(catalog, i, error))
            return catalog_plan(catalog, i);
    return NULL;
}

static bool read_ids(struct subject *subject, struct texts ids, struct error *error)
{
    const struct plan *plan = find_any_plan(subject, error);
    struct template *keys = xcalloc(subject->key_count, sizeof *keys);
    for (size_t i = 0; i < subject->key_count; i++) /* cannot fail, as the rule has been loaded */
        template_parse(&keys[i], subject->keys[i].written->template, &(struct error){0});
    bool read = plan && (ids_read(&subject->knowns, ids, keys, subject->key_count, plan, error) ||
                         WRAP(error, "rule \"%s\"", subject->rule->name));
    for (size_t i = 0; i < subject->key_count; i++)
        template_free(&keys[i]);
    free(keys);
    return read;
}

/* Whether the captures among the IDs are those by which a name fits its pattern. */
static bool spells(const struct subject *subject, const char *written, const char *name)
{
    struct template template;
    struct slice texts[TEMPLATE_MAX_FIELDS];
    char shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    template_parse(&template, written, &(struct error){0});
    struct pattern *pattern = pattern_new(written, memset(shapes, SHAPE_ANY, template.field_count));
    bool matches = pattern && pattern_match(pattern, slice_of(name), texts);
    for (size_t i = 0; matches && i < template.field_count; i++) {
        const struct known *known = known_find(&subject->knowns, template.fields[i].column);
        matches = !known || slice_equal(texts[i], buf_slice(&known->text));
    }
    pattern_free(pattern);
    template_free(&template);
    return matches;
}

static bool has_captures(const struct subject *subject, const struct rule *rule)
{
    if (!rule->table_pattern)
        return true;
    const struct table_name *written = &rule->table_pattern->leader, *table = &rule->member->leader;
    return spells(subject, written->database, table->database) && spells(subject, written->name, table->name);
}

static bool owns_key(const struct subject *subject, const struct rule *rule)
{
    const struct plan *plan = catalog_plan(subject->catalog, rule->index);
    struct buf key = {0};
    bool owns =
        !plan || known_render(&subject->knowns, &rule->key, &key) || !pattern_disowns(plan->pattern, buf_slice(&key));
    buf_free(&key);
    return owns;
}

struct search {
    const struct rule *rule;
    struct selection selection;
    struct knowns found;
    size_t count;
};

static bool note_row(void *context, const struct value *row)
{
    struct search *search = context;
    const struct column_list *columns = search->selection.columns;
    search->count++;
    for (size_t i = 0; row && i < columns->count; i++) {
        const char *name = search->selection.table->columns[columns->at[i]].name;
        if (!is_capture(search->rule, name))
            known_set(&search->found, name, &row[columns->at[i]]);
    }
    return true;
}

void subject_add_condition(const struct subject *subject, const struct rule *rule, const struct table *table,
                           struct buf *condition)
{
    for (const struct known *id = subject->knowns.at; id < subject->knowns.at + subject->knowns.count; id++) {
        int column = table_find_column(table, id->name);
        if (column < 0 || is_capture(rule, id->name))
            continue;
        buf_add_text(condition, condition->size ? " AND " : "");
        size_t start = condition->size;
        encode_sql_name(condition, table->columns[column].name);
        buf_add_text(condition, " = ");
        if (!literal_add(condition, &table->columns[column], buf_slice(&id->text))) {
            condition->size = start;
            buf_add_text(condition, "FALSE");
        }
    }
}

static struct column_list list_key_columns(const struct subject *subject, const struct rule *rule)
{
    struct column_list columns = {0};
    for (size_t i = 0; i < subject->key_count; i++) {
        const struct rule *sibling = find_sibling(subject, rule, subject->keys[i].written);
        const struct plan *plan = sibling ? catalog_plan(subject->catalog, sibling->index) : NULL;
        if (plan)
            column_list_merge(&columns, &plan->key_columns);
    }
    return columns;
}

static void learn_from_row(struct subject *subject, const struct knowns *row)
{
    for (const struct known *known = row->at; known < row->at + row->count; known++)
        known_set(&subject->knowns, known->name,
                  &(struct value){buf_slice(&known->text), known->is_null ? VALUE_NULL : VALUE_KNOWN});
}

/* A row that is found spells its fields as its keys do, which the IDs may not, and has those of the other keys. */
bool subject_seek_row(struct subject *subject, const struct plan *plan, struct sql *sql, struct error *error)
{
    struct column_list columns = list_key_columns(subject, plan->rule);
    struct search search = {plan->rule, .selection = {plan->table, &columns, NULL, note_row, &search}};
    struct buf condition = {0};
    subject_add_condition(subject, plan->rule, plan->table, &condition);
    size_t size = condition.size;
    buf_add_text(&condition, " LIMIT 2");
    bool read = size == 0 || select_where(sql, &search.selection, buf_slice(&condition), error);
    subject->presence = size == 0 ? ROW_NOT_SOUGHT : search.count == 0 ? ROW_ABSENT : ROW_SEVERAL;
    if (read && search.count == 1) {
        learn_from_row(subject, &search.found);
        condition.size = size;
        buf_printf(&condition, " AND (%s) LIMIT 1", plan->where ? plan->where->sql.data : "TRUE");
        read = !plan->where || select_where(sql, &search.selection, buf_slice(&condition), error);
        subject->presence = plan->where && search.count == 1 ? ROW_FILTERED : ROW_PRESENT;
    }
    known_free(&search.found);
    buf_free(&condition);
    free(columns.at);
    return read;
}

/*
 * Among the tables of a table pattern that fit the IDs, finds the first that has the row. With `owners`, the table must
 * also own the key.
 */
static bool choose_member(struct subject *subject, bool owners, struct sql *sql, struct error *error)
{
    const struct catalog *catalog = subject->catalog;
    for (uint32_t i = 0; i < catalog->rule_count && (!subject->member || subject->presence == ROW_ABSENT); i++) {
        const struct rule *rule = catalog->rules->at[i];
        if (rule_as_written(rule) != subject->rule || !has_captures(subject, rule) ||
            (owners && !owns_key(subject, rule)))
            continue;
        if (!catalog_check_rule(catalog, i, error) ||
            (rule->config->kind != RULE_WATCHES && !subject_seek_row(subject, catalog_plan(catalog, i), sql, error)))
            return false;
        if (!subject->member || subject->presence != ROW_ABSENT)
            subject->member = rule;
    }
    return true;
}

bool subject_make_key(const struct subject *subject, struct subject_key *key, struct error *error)
{
    const struct rule *rule = find_sibling(subject, subject->member, key->written);
    if (!rule || !catalog_check_rule(subject->catalog, rule->index, error))
        return rule ? false : FAIL(error, "a table appeared meanwhile: try again");
    const char *lacking = known_render(&subject->knowns, &rule->key, &key->key);
    if (lacking) {
        bool is_null = known_find(&subject->knowns, lacking);
        buf_printf(&key->why_not, is_null ? "the row has no such key, as %s is NULL" : "to see it, give %s=VALUE",
                   lacking);
        return true;
    }
    key->plan = catalog_plan(subject->catalog, rule->index);
    for (size_t i = 0; i < rule->key.field_count; i++)
        if (template_find_field(&rule->key, rule->key.fields[i].column) == (int)i)
            tuple_add(&key->tuple, buf_slice(&known_find(&subject->knowns, rule->key.fields[i].column)->text));
    return true;
}

static bool make_keys(struct subject *subject, struct error *error)
{
    bool has_any = subject->presence == ROW_PRESENT || subject->presence == ROW_FILTERED;
    for (size_t i = 0; i < subject->key_count; i++) {
        if (!subject_make_key(subject, &subject->keys[i], error))
            return false;
        has_any = has_any || subject->keys[i].plan;
    }
    if (has_any)
        return true;
    if (subject->presence == ROW_NOT_SOUGHT)
        return MISCONFIGURED(error, "rule \"%s\": the IDs leave out a field of the key; %s", subject->rule->name,
                             buf_text(&subject->keys->why_not));
    return REFUSE(error, "rule \"%s\": %s these IDs, so the key is not known; %s", subject->rule->name,
                  subject->presence == ROW_ABSENT ? "no row has" : "several rows have",
                  buf_text(&subject->keys->why_not));
}

bool subject_find(struct subject *subject, struct texts ids, struct sql *sql, struct error *error)
{
    list_keys(subject);
    if (!read_ids(subject, ids, error) || !choose_member(subject, true, sql, error) ||
        (!subject->member && !choose_member(subject, false, sql, error)))
        return false;
    return subject->member ? make_keys(subject, error) : refuse_unmatched(subject, " with these IDs", error);
}

void subject_free(struct subject *subject)
{
    for (size_t i = 0; i < subject->key_count; i++) {
        buf_free(&subject->keys[i].key);
        buf_free(&subject->keys[i].tuple);
        buf_free(&subject->keys[i].why_not);
    }
    free(subject->keys);
    free(subject->covering.at);
    known_free(&subject->knowns);
}
