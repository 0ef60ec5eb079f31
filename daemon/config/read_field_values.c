/* A rule's `values`: for some fields of its key, a range such as "1..50", or a list. */
#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "config/normalize.h"
#include "config/sections.h"

enum { MAX_COMBINATIONS = 10000, MAX_LISTED = 1000 };

static void add_text(struct field_values *values, char *text)
{
    *APPEND(values->texts.at, values->texts.count) = text;
}

static void add_number(struct parser *parser, struct field_values *values, int64_t number)
{
    add_text(values, parser_own(parser, xasprintf("%" PRId64, number)));
}

/* Stops one past MAX_COMBINATIONS, which is enough for the caller to refuse a range that is too long. */
static bool read_range(struct parser *parser, const config_setting_t *setting, struct field_values *values)
{
    const char *text = config_setting_get_string(setting);
    char *dots, *end = NULL;
    errno = 0;
    int64_t first = strtoll(text, &dots, 10), last = 0;
    if (dots > text && strncmp(dots, "..", 2) == 0)
        last = strtoll(dots + 2, &end, 10);
    if (!end || end == dots + 2 || *end || errno || first > last)
        return REJECT(parser, setting, NULL,
                      "the values of %s are a rising range, as in \"1..50\", or a list, as in [\"new\", \"top\"]",
                      values->field);
    values->is_range = true;
    for (uint64_t i = 0; i <= (uint64_t)last - (uint64_t)first && i <= MAX_COMBINATIONS; i++)
        add_number(parser, values, first + (int64_t)i);
    return true;
}

static bool read_item(struct parser *parser, const config_setting_t *item, struct field_values *values)
{
    const char *text = config_setting_get_string(item);
    if (config_setting_type(item) == CONFIG_TYPE_INT || config_setting_type(item) == CONFIG_TYPE_INT64)
        add_number(parser, values, config_setting_get_int64(item));
    else if (text && !strchr(text, '\\'))
        add_text(values, parser_own(parser, xstrdup(text)));
    else
        return REJECT(parser, item, NULL, "each value of %s is a whole number, or a text in quotes with no backslash",
                      values->field);
    return true;
}

static bool read_field(struct parser *parser, const config_setting_t *setting, struct field_values *values)
{
    bool is_list = config_setting_is_array(setting) || config_setting_is_list(setting), valid = true;
    if (!is_list)
        return config_setting_get_string(setting) ? read_range(parser, setting, values)
                                                  : read_item(parser, setting, values);
    for (int i = 0; valid && i < config_setting_length(setting); i++)
        valid = read_item(parser, config_setting_get_elem(setting, (unsigned)i), values);
    return valid &&
           (values->texts.count > 0 || REJECT(parser, setting, NULL, "%s has no values: list some", values->field));
}

bool read_field_values(struct parser *parser, const config_setting_t *group, const config_setting_t *setting,
                       struct rule_config *rule)
{
    size_t combinations = 1, listed = 0;
    if (!setting)
        return true;
    if (!config_setting_is_group(setting))
        return REJECT(parser, group, "values", "values is one group: write values = { page = \"1..50\"; };");
    if (!rule->query)
        return REJECT(parser, group, "values",
                      "values is for the fields of a rule that has a query: did you mean value?");
    rule->values = parser_own(parser, xcalloc((size_t)config_setting_length(setting) + 1, sizeof *rule->values));
    for (unsigned i = 0; i < (unsigned)config_setting_length(setting); i++) {
        const config_setting_t *member = config_setting_get_elem(setting, i);
        struct field_values values = {.field = parser_own(parser, config_written_name(config_setting_name(member)))};
        bool valid = read_field(parser, member, &values);
        if (values.texts.at)
            parser_own(parser, values.texts.at);
        if (!valid)
            return false;
        if (!templates_have_field(config_setting_get_member(group, "key"), values.field))
            return REJECT(parser, member, NULL, "the key has no field {%s} for these values", values.field);
        listed += values.is_range ? 0 : values.texts.count;
        if ((combinations *= values.texts.count) > MAX_COMBINATIONS || listed > MAX_LISTED)
            return REJECT(parser, member, NULL,
                          "values may give %d combinations and list %d values, as each change has to see to them all: "
                          "give fewer, or use the embedded store, which needs none",
                          MAX_COMBINATIONS, MAX_LISTED);
        rule->values[rule->value_count++] = values;
    }
    return true;
}

const struct field_values *rule_config_find_values(const struct rule_config *rule, const char *field)
{
    for (size_t i = 0; i < rule->value_count; i++)
        if (strcasecmp(rule->values[i].field, field) == 0)
            return &rule->values[i];
    return NULL;
}
