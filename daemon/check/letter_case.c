#include "check/letter_case.h"

#include <strings.h>

#include "base/printable.h"

/* A UUID has one spelling. A field inside a digest has the digest's shape, so only its filter shows a UUID there. */
static bool is_uuid(const struct plan *plan, size_t field)
{
    const struct field *own = &plan->rule->key.fields[field];
    return plan->pattern->shapes[field] == SHAPE_UUID || (own->filter_count > 0 && own->filters->kind == FILTER_UUID);
}

bool letter_case_is_loose(const struct plan *plan, size_t field)
{
    const struct column *column = &plan->table->columns[plan->key_fields[field]];
    return column->kind == COLUMN_TEXT && column->collation &&
           slice_ends(slice_of(column->collation), slice_of("_ci")) && !is_uuid(plan, field) &&
           !field_folds_case(&plan->rule->key.fields[field]);
}

/* A filter that rewrites the text was copied from the application's code, which would have shown its case too. */
static bool may_be_typed(const struct plan *plan, size_t field)
{
    const struct field *own = &plan->rule->key.fields[field];
    char shape = plan->pattern->shapes[field];
    return field_is_reversible(own) || own->is_hashed || shape == SHAPE_MD5 || shape == SHAPE_SHA1;
}

/* A rule that has |lower for the column in another of its keys was written with letter case in mind. */
static bool is_lowered_elsewhere(const struct inspection *inspection, const struct rule *rule, const char *column)
{
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct rule *other = inspection_rule(inspection, i);
        for (size_t k = 0; other->config->watches == rule->config->watches && k < other->key.field_count; k++)
            if (strcasecmp(other->key.fields[k].column, column) == 0 && field_folds_case(&other->key.fields[k]))
                return true;
    }
    return false;
}

static void warn(const struct inspection *inspection, const struct plan *plan, size_t field,
                 const struct spellings *spellings)
{
    const struct rule *rule = plan->rule;
    const struct rule_config *config = rule_as_written(rule);
    const char *name = rule->key.fields[field].column;
    struct buf text = {0};
    if (spellings->misspelt) {
        buf_printf(&text, "%zu of %zu cached keys, such as ", spellings->misspelt, spellings->found);
        printable_line(&text, buf_slice(&spellings->example));
        buf_add_text(&text, ", are spelt otherwise than their rows, so no change reaches them: add");
    } else {
        buf_add_text(&text, "no change reaches a key that is spelt otherwise than its row: if the application builds "
                            "keys from what users type, add");
    }
    problems_warn(inspection->problems, origin_line(&config->origin, "key"),
                  "rule \"%s\": the column %s ignores letter case, and %s |lower to {%s}, and lower the case in the "
                  "application too",
                  config->name, name, buf_text(&text), name);
    buf_free(&text);
}

/*
 * With no cached key to go by, only a rule for the application's own keys is in doubt. An HTTP cache has its pages
 * under the URL as it was asked for, so |lower would not help.
 */
void letter_case_check(const struct inspection *inspection, const struct spellings *spellings)
{
    for (uint32_t i = 0; i < inspection_rule_count(inspection); i++) {
        const struct plan *plan = catalog_plan(inspection->catalog, i);
        const struct rule *rule = inspection_rule(inspection, i);
        bool is_unknown = spellings[i].found == 0 && !rule_stores(rule) && !rule->config->for_http;
        if (!plan || rule->config->kind != RULE_ROW || !(spellings[i].misspelt || is_unknown))
            continue;
        for (size_t field = 0; field < rule->key.field_count; field++)
            if (letter_case_is_loose(plan, field) && may_be_typed(plan, field) &&
                (spellings[i].misspelt || !is_lowered_elsewhere(inspection, rule, rule->key.fields[field].column)))
                warn(inspection, plan, field, &spellings[i]);
    }
}
