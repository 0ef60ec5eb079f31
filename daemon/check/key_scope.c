#include "check/key_scope.h"

#include <ctype.h>

#include "base/clock.h"
#include "source/literal.h"

enum { KEYS_PER_RULE = 100, ENOUGH_KEYS = 10, LOOKUP_MS = 200, CACHE_MS = 3000 };

static bool is_free_text(char shape)
{
    return shape == SHAPE_TEXT || shape == SHAPE_COLONLESS || shape == SHAPE_ANY || shape == SHAPE_URL;
}

/* An application that writes another text for each ':' cannot be asked to put a ':' before the field. */
static bool follows_replaced_colon(const struct field *field)
{
    for (const struct filter *filter = field->filters; filter < field->filters + field->filter_count; filter++)
        if (filter->kind == FILTER_REPLACE && strcmp(filter->from, ":") == 0 && filter->to[0] &&
            slice_ends(buf_slice(&field->before), slice_of(filter->to)))
            return true;
    return false;
}

/* Only a ':' ends a text field, so after any other separator the field also matches keys with a longer prefix. */
static bool is_open_ended(const struct pattern *pattern)
{
    const struct template *key = &pattern->template;
    if (key->field_count != 1 || key->after.size > 0 || !is_free_text(pattern->shapes[0]) ||
        follows_replaced_colon(key->fields))
        return false;
    struct slice prefix = buf_slice(&key->fields->before);
    return prefix.size == 0 || (shape_allows((enum shape)pattern->shapes[0], prefix.data[prefix.size - 1]) &&
                                prefix.data[prefix.size - 1] != ':');
}

/* Each table of a table pattern has a rule of its own, but they get one warning between them. */
void key_scope_check_templates(const struct inspection *inspection)
{
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct pattern *pattern = inspection_pattern(inspection, i);
        const struct rule *rule = inspection_rule(inspection, i);
        const struct rule_config *config = rule_as_written(rule);
        if (pattern && !config->for_http && is_open_ended(pattern))
            problems_warn(inspection->problems, origin_line(&config->origin, "key"),
                          "rule \"%s\": the key %s is so broad that a resync takes any other key that starts the same "
                          "way, as {%s} can be any text: put ':' before the field, or fixed text after it",
                          config->name, config->key, pattern->template.fields->column);
    }
}

struct census {
    const struct inspection *inspection;
    const struct plan *plan;
    size_t cache;
    struct spellings *spellings;
    int64_t until_ms;
    size_t tried, rowless;
    struct buf example; /* the start of a rowless key */
    bool is_given_up;
};

/* The query gives 1 if the row is spelt as the key is, and else 0. Returns false if no row can have such a key. */
static bool write_lookup(const struct plan *plan, const struct slice *fields, struct buf *query)
{
    const struct template *key = &plan->rule->key;
    struct buf text = {0}, where = {0};
    bool possible = true;
    buf_add_text(query, "SELECT 1");
    for (size_t i = 0; possible && i < key->field_count; i++) {
        const struct column *column = &plan->table->columns[plan->key_fields[i]];
        text.size = 0;
        buf_add_slice(&text, fields[i]);
        buf_add_text(&where, i ? " AND " : " WHERE ");
        encode_sql_name(&where, column->name);
        buf_add_text(&where, " = ");
        possible = field_reverse(&key->fields[i], column, &text) && literal_add(&where, column, buf_slice(&text));
        if (!letter_case_is_loose(plan, i))
            continue;
        buf_add_text(query, " AND CAST(CONVERT(");
        encode_sql_name(query, column->name);
        buf_add_text(query, " USING utf8mb4) AS BINARY) = x'");
        encode_hex(query, buf_slice(&text));
        buf_add_char(query, '\'');
    }
    buf_add_text(query, " FROM ");
    sql_add_table(query, plan->table->database, plan->table->name);
    buf_printf(query, "%s LIMIT 1", buf_text(&where));
    buf_free(&text);
    buf_free(&where);
    return possible;
}

static void note_spelling(struct spellings *spellings, struct slice key, bool is_misspelt)
{
    spellings->found++;
    if (is_misspelt && spellings->misspelt++ == 0)
        buf_add_slice(&spellings->example, key);
}

/* The rest of a key may be a secret, such as a session's id. So this keeps only a first word that a separator follows.
 */
static void note_example(struct census *census, struct slice key, struct slice field)
{
    size_t size = 0;
    while (size < field.size && (islower((uint8_t)field.data[size]) || (size == 0 && field.data[0] == '_')))
        size++;
    if (census->example.size == 0 && size > 0 && size < field.size && slice_has(slice_of("_:/"), field.data[size]))
        buf_printf(&census->example, ", such as %.*s...", (int)(field.data - key.data + size + 1), key.data);
}

static bool belongs_to_another(const struct census *census, struct slice key)
{
    for (uint32_t rule = 0; rule < inspection_rule_count(census->inspection); rule++) {
        const struct pattern *pattern = inspection_pattern(census->inspection, rule);
        if (pattern && pattern != census->plan->pattern && pattern_covers(pattern, key) &&
            rule_uses_cache(inspection_rule(census->inspection, rule)->config, census->cache))
            return true;
    }
    return false;
}

static void try_key(struct census *census, struct slice key)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    const struct pattern *pattern = census->plan->pattern;
    if (!pattern_match(pattern, key, fields) || pattern_disowns(pattern, key) || belongs_to_another(census, key))
        return;
    struct buf query = {0}, found = {0};
    census->is_given_up = write_lookup(census->plan, fields, &query) &&
                          !sql_value(census->inspection->sql, buf_text(&query), &found, &(struct error){0});
    census->tried += !census->is_given_up;
    if (!census->is_given_up && found.size == 0) {
        census->rowless++;
        note_example(census, key, fields[0]);
    } else if (!census->is_given_up) {
        note_spelling(census->spellings, key, slice_is(buf_slice(&found), "0"));
    }
    census->is_given_up = census->is_given_up || clock_ms() >= census->until_ms;
    buf_free(&query);
    buf_free(&found);
}

static bool goes_on(const struct census *census)
{
    return !census->is_given_up && census->tried < KEYS_PER_RULE;
}

/* Rows come and go, and applications cache misses. So a few keys without rows count only if they look like others. */
static void check_rule(struct census census, const struct sample *samples, size_t count)
{
    const struct rule_config *config = census.plan->rule->config;
    for (const struct sample *sample = samples; sample < samples + count; sample++)
        for (size_t i = 0; i < sample->keys.count && goes_on(&census); i++)
            try_key(&census, slice_of(sample->keys.at[i]));
    bool has_text = false;
    for (const char *shape = census.plan->pattern->shapes; *shape; shape++)
        has_text = has_text || is_free_text(*shape);
    if (census.example.size > 0 || (has_text ? census.rowless * 5 > census.tried
                                             : census.rowless >= ENOUGH_KEYS && census.rowless * 2 > census.tried))
        problems_warn(
            census.inspection->problems, origin_line(&config->origin, "key"),
            "rule \"%s\": %zu of %zu keys sampled in cache \"%s\" fit %s but have no row in %s.%s%s. A resync, "
            "as at the first start, deletes them: if they are not this rule's, give it a longer prefix",
            config->name, census.rowless, census.tried, census.inspection->config->caches[census.cache].name,
            config->key, census.plan->table->database, census.plan->table->name, buf_text(&census.example));
    buf_free(&census.example);
}

void key_scope_check_keys(const struct inspection *inspection, const struct sample *samples, size_t count,
                          struct spellings *spellings)
{
    size_t cache = (size_t)(samples->server.setup->config - inspection->config->caches);
    int64_t until_ms = clock_ms() + CACHE_MS;
    if (!inspection->catalog || !sql_limit_time(inspection->sql, LOOKUP_MS, &(struct error){0}))
        return;
    for (uint32_t rule = 0; rule < inspection_rule_count(inspection) && clock_ms() < until_ms; rule++) {
        const struct plan *plan = catalog_plan(inspection->catalog, rule);
        const struct rule_config *config = inspection_rule(inspection, rule)->config;
        if (plan && plan->pattern && config->kind != RULE_WATCHES && plan->reversible && plan->key_columns.count > 0 &&
            rule_uses_cache(config, cache))
            check_rule((struct census){inspection, plan, cache, &spellings[rule], .until_ms = until_ms}, samples,
                       count);
    }
    sql_limit_time(inspection->sql, 0, &(struct error){0});
}
