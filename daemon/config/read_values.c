/* What a rule stores: its form, its encoding, and the Redis structure that it is a part of. */
#include "base/alloc.h"
#include "config/sections.h"

static const char *const FORMATS[] = {
    [ENCODING_TEXT] = "json", [ENCODING_PHP] = "php", [ENCODING_PICKLE] = "pickle", NULL};

static bool check_stores_nothing(struct parser *parser, const config_setting_t *group, const struct rule_config *rule)
{
    static const char *const names[] = {"columns", "value", "as", "format", "ttl_column", "ttl_jitter", "ttl"};
    for (size_t i = 0; i < COUNT(names) - rule->bumps; i++)
        if (config_setting_get_member(group, names[i]))
            return REJECT(parser, group, names[i], "a %s rule stores %s: remove %s, or add action = \"set\"",
                          rule->bumps ? "bump" : "delete", rule->bumps ? "only a version" : "nothing", names[i]);
    return true;
}

static bool parse_form(struct parser *parser, const config_setting_t *group, const char *text, struct rule_config *rule)
{
    static const char *const of_row[] = {[FORM_ROW] = "string", [FORM_HASH] = "hash", NULL};
    static const char *const of_query[] = {[FORM_ROW] = "row",       [FORM_HASH] = "hash", [FORM_ROWS] = "rows",
                                           [FORM_SCALAR] = "scalar", [FORM_LIST] = "list", NULL};
    unsigned index = rule->query ? FORM_ROWS : FORM_ROW;
    if (text && !option_choose(parser, group, "as", text, rule->query ? of_query : of_row, &index))
        return false;
    rule->form = index;
    if ((rule->form == FORM_HASH || rule->form == FORM_LIST) && (rule->action != EFFECT_SET || rule->value))
        return REJECT(parser, group, "as", "as = \"%s\" needs action = \"set\", and columns or a query", text);
    return true;
}

static bool parse_structure(struct parser *parser, const config_setting_t *group, const struct value_options *written,
                            struct rule_config *rule, enum structure *structure)
{
    bool is_whole = rule->form == FORM_HASH || rule->form == FORM_LIST;
    rule->has_score = written->score != NULL;
    *structure = written->field    ? STRUCTURE_HASH
                 : written->score  ? STRUCTURE_SORTED_SET
                 : written->member ? STRUCTURE_SET
                                   : STRUCTURE_NONE;
    if (is_whole + (written->field != NULL) + (written->member != NULL) > 1 || (written->score && !written->member))
        return REJECT(parser, group, NULL, "a rule has one of as = \"hash\", field, member, or member and score");
    if ((*structure || is_whole) && (rule->for_http || rule->for_memcached))
        return REJECT(parser, group, "caches",
                      "only Redis has hashes, lists and sets: give the other caches a rule of their own");
    if (*structure && (rule->ttl_ms || rule->ttl_column || rule->action == EFFECT_REPLACE))
        return REJECT(parser, group, NULL,
                      "a part of a shared structure has no ttl, and cannot be replaced: use action = \"set\"");
    if (!written->member)
        return true;
    if (rule->action != EFFECT_SET || !rule->prefill || rule->value || rule->columns.count > 0 || rule->query)
        return REJECT(parser, group, "member",
                      "a set must be whole, and holds no values: a rule with a member has action = \"set\" and "
                      "prefill = true, and no value, columns or query");
    rule->value = written->score ? written->score : parser_own(parser, xstrdup(""));
    return true;
}

static bool check_content(struct parser *parser, const config_setting_t *group, const struct rule_config *rule)
{
    if (rule->kind != RULE_OUTBOX && (rule->columns.count > 0) + (rule->value != NULL) + (rule->query != NULL) != 1)
        return REJECT(parser, group, NULL,
                      "a rule that stores needs either columns (a list, or \"*\"), a value template or a query");
    if (rule->jitter_ms && !rule->ttl_column && rule->jitter_ms >= rule->ttl_ms)
        return REJECT(parser, group, "ttl_jitter", "ttl_jitter is taken off the ttl: add a ttl that is longer");
    return true;
}

/* In Redis no flag protects raw text from the application's decoder, where a row could make it run code. */
static bool check_cache(struct parser *parser, const config_setting_t *group, const struct rule_config *rule,
                        const struct cache_config *cache, bool is_raw_structure)
{
    const char *decodes = cache->encoding == ENCODING_PHP ? "unserializes" : "unpickles";
    if (rule->encoding && cache->client && rule->encoding != client_encoding(cache->client))
        return REJECT(parser, group, "caches",
                      "the client of cache \"%s\" cannot read format \"%s\": give that cache a rule of its own",
                      cache->name, FORMATS[rule->encoding]);
    if (cache->kind != CACHE_REDIS || !cache->encoding)
        return true;
    if (is_raw_structure)
        return REJECT(parser, group, "caches",
                      "the client of cache \"%s\" %s what it reads, and a hash or a set holds raw text: list the "
                      "server again as a cache without a client",
                      cache->name, decodes);
    return rule->encoding ||
           REJECT(parser, group, NULL,
                  "the client of cache \"%s\" %s what it reads, so raw text there could run as code: add format = "
                  "\"%s\", which encodes it as data",
                  cache->name, decodes, FORMATS[cache->encoding]);
}

/* A template is raw unless the rule says otherwise. Rows take the encoding of the caches' client. */
static bool parse_format(struct parser *parser, const config_setting_t *group, const struct value_options *written,
                         struct rule_config *rule)
{
    const struct cache_config *caches = parser->config->caches;
    bool is_raw_structure = rule->form == FORM_HASH || written->member;
    unsigned index =
        rule->value || rule->kind == RULE_OUTBOX || is_raw_structure ? ENCODING_TEXT : caches[rule->caches[0]].encoding;
    if (written->format && !option_choose(parser, group, "format", written->format, FORMATS, &index))
        return false;
    if (index && is_raw_structure)
        return REJECT(parser, group, "format", "a hash or a set holds plain text: remove format");
    rule->encoding = index;
    for (size_t i = 0; i < rule->cache_count; i++) {
        if (!written->format && !rule->value && rule->kind != RULE_OUTBOX &&
            caches[rule->caches[i]].encoding != caches[rule->caches[0]].encoding)
            return REJECT(parser, group, "caches",
                          "the clients of these caches read different formats: write a rule for each, or set format");
        if (!check_cache(parser, group, rule, &caches[rule->caches[i]], is_raw_structure))
            return false;
    }
    return true;
}

bool read_values(struct parser *parser, const config_setting_t *group, const struct value_options *written,
                 struct rule_config *rule, enum structure *structure)
{
    if (!rule->query && config_setting_get_member(group, "interval"))
        return REJECT(parser, group, "interval", "interval is the pause between runs of a query: remove it");
    if (rule->action == EFFECT_DELETE)
        return check_stores_nothing(parser, group, rule) && parse_structure(parser, group, written, rule, structure);
    return parse_form(parser, group, written->as, rule) && parse_structure(parser, group, written, rule, structure) &&
           check_content(parser, group, rule) && parse_format(parser, group, written, rule);
}
