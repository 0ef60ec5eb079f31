#include "cli/naming.h"

#include "base/nearest.h"

enum { MAX_LISTED_BYTES = 400 };

static void list_names(const struct config *config, struct buf *out)
{
    size_t i = 0;
    for (; i < config->rule_count && out->size < MAX_LISTED_BYTES; i++)
        if (i == 0 || strcmp(config->rules[i].name, config->rules[i - 1].name) != 0)
            buf_printf(out, "%s\"%s\"", i ? ", " : "", config->rules[i].name);
    buf_add_text(out, i < config->rule_count ? ", ..." : "");
}

const struct rule_config *naming_find_rule(const struct config *config, const char *name, struct error *error)
{
    struct nearest nearest = {.wanted = name};
    struct buf names = {0};
    for (size_t i = 0; i < config->rule_count; i++) {
        if (strcmp(config->rules[i].name, name) == 0)
            return &config->rules[i];
        nearest_offer(&nearest, config->rules[i].name);
    }
    list_names(config, &names);
    if (nearest.best)
        error_set(error, ERROR_CONFIG, "the config has no rule named \"%s\": did you mean \"%s\"?", name, nearest.best);
    else
        error_set(error, ERROR_CONFIG, "the config has no rule named \"%s\": it has %s", name,
                  names.size ? buf_text(&names) : "none");
    buf_free(&names);
    return NULL;
}

const char *naming_action(const struct rule_config *rule)
{
    if (rule->action == EFFECT_DELETE)
        return rule->bumps ? "bump" : "delete";
    return rule->action == EFFECT_SET ? "set" : "replace";
}
