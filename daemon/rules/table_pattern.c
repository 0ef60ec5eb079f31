#include "rules/table_pattern.h"

#include <search.h>

#include "base/alloc.h"
#include "rules/captures.h"
#include "sql/lexer.h"

#define BORDER "\x1e" /* between a database and a table */

/* The captures borrow `joined`. */
static bool capture(const struct table_pattern *table_pattern, struct slice database, struct slice name,
                    struct buf *joined, struct captures *captures)
{
    captures->names = &table_pattern->names->template;
    if (!table_pattern->leader.name[0])
        name = slice_of("");
    buf_printf(joined, "%.*s" BORDER "%.*s", SLICE_ARGS(database), SLICE_ARGS(name));
    bool matches = pattern_match(table_pattern->names, buf_slice(joined), captures->texts);
    for (size_t i = 0; matches && i < captures->names->field_count; i++)
        matches = captures->texts[i].size > 0 &&
                  slice_equal(captures->texts[i],
                              captures->texts[template_find_field(captures->names, captures->names->fields[i].column)]);
    return matches;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

bool table_pattern_lacks_member(const struct table_pattern *table_pattern, struct slice database, struct slice name)
{
    static const char *const own[] = {"mysql", "sys", "information_schema", "performance_schema"};
    struct buf joined = {0};
    struct captures captures;
    bool matches = !table_pattern->retired && capture(table_pattern, database, name, &joined, &captures) &&
                   !tfind(buf_text(&joined), &table_pattern->members, compare_texts);
    for (size_t i = 0; i < COUNT(own); i++)
        matches = matches && !slice_is(database, own[i]);
    buf_free(&joined);
    return matches;
}

struct member_config *table_pattern_member(struct table_pattern *table_pattern, struct slice database,
                                           struct slice name)
{
    struct buf joined = {0};
    struct captures captures;
    capture(table_pattern, database, name, &joined, &captures);
    struct member_config *member = captures_make_member(table_pattern, &captures);
    if (!tsearch(buf_text(&joined), &table_pattern->members, compare_texts))
        abort();
    return member;
}

struct member_config *table_pattern_example(const struct table_pattern *table_pattern)
{
    struct captures captures = {.names = &table_pattern->names->template};
    for (size_t i = 0; i < captures.names->field_count; i++)
        captures.texts[i] = slice_of(captures.names->fields[i].column);
    return captures_make_member(table_pattern, &captures);
}

static bool has_capitals(struct slice text)
{
    struct buf lower = {0};
    filter_lower(text, &lower);
    bool has = !slice_equal(buf_slice(&lower), text);
    buf_free(&lower);
    return has;
}

bool table_pattern_has_capitals(const struct table_pattern *table_pattern)
{
    const struct template *names = &table_pattern->names->template;
    bool has = false;
    for (size_t i = 0; i <= names->field_count; i++)
        has = has || has_capitals(template_literal(names, i));
    return has;
}

/* Steps over the next table after a FROM or a JOIN that has a capture. */
static bool next_pattern(struct lexer *lexer, const char *default_database, struct buf *database, struct buf *name)
{
    while (lexer->token.kind != TOKEN_END) {
        if (!lexer_accept(lexer, "FROM JOIN STRAIGHT_JOIN")) {
            lexer_advance(lexer);
            continue;
        }
        while (lexer_accept(lexer, "("))
            continue;
        if (lexer_table(lexer, slice_of(default_database), database, name) &&
            (slice_has(buf_slice(database), '{') || slice_has(buf_slice(name), '{')))
            return true;
    }
    return false;
}

/*
 * The caller frees the names. Of a query's table only the database counts, unless the table's own name has a capture:
 * it may be a view or a WITH clause, which no listing of tables shows.
 */
static bool find_leader(const struct rule_config *config, struct table_name *leader)
{
    for (const struct watch_config *watch = config->watches; watch < config->watches + config->watch_count; watch++) {
        if (table_name_is_pattern(&watch->table)) {
            *leader = (struct table_name){xstrdup(watch->table.database), xstrdup(watch->table.name)};
            return true;
        }
    }
    const char *fallback = config->database      ? config->database
                           : config->watch_count ? config->watches->table.database
                                                 : "";
    struct lexer lexer = lexer_start(slice_of(config->query ? config->query : ""), true);
    struct buf database = {0}, name = {0};
    bool is_named = next_pattern(&lexer, fallback, &database, &name);
    *leader = (struct table_name){xstrdup(is_named ? buf_text(&database) : fallback),
                                  xstrdup(is_named && slice_has(buf_slice(&name), '{') ? buf_text(&name) : "")};
    buf_free(&database);
    buf_free(&name);
    return table_name_is_pattern(leader);
}

bool table_pattern_is_wanted(const struct rule_config *config)
{
    struct table_name leader;
    bool is_wanted = find_leader(config, &leader);
    table_name_free(&leader);
    return is_wanted;
}

/* `numbers` gets a bit for each capture of digits. Free the template even if this fails. */
static bool parse_names(struct template *names, const struct table_name *table, struct buf *text, uint64_t *numbers,
                        struct error *error)
{
    buf_printf(text, "%s" BORDER "%s", table->database, table->name);
    *numbers = captures_strip_digits(text);
    return template_parse(names, buf_text(text), error) || WRAP(error, "table %s.%s", table->database, table->name);
}

static bool check_follower(const struct table_pattern *table_pattern, const struct table_name *table,
                           struct error *error)
{
    struct template names;
    struct buf text = {0};
    bool valid = parse_names(&names, table, &text, &(uint64_t){0}, error);
    for (size_t i = 0; valid && i < names.field_count; i++)
        valid = template_find_field(&table_pattern->names->template, names.fields[i].column) >= 0 ||
                MISCONFIGURED(
                    error, "{%s} is not in the first table with a pattern: put the table that has every capture first",
                    names.fields[i].column);
    template_free(&names);
    buf_free(&text);
    return valid;
}

static bool check_sql(const char *sql, struct error *error)
{
    struct lexer lexer = lexer_start(slice_of(sql ? sql : ""), true);
    for (; lexer.token.kind != TOKEN_END; lexer_advance(&lexer))
        if (lexer_at(&lexer, "{") || (lexer.token.text.data[0] != '`' && lexer.token.kind >= TOKEN_NAME &&
                                      lexer.token.kind <= TOKEN_STRING && slice_has(lexer.token.text, '{')))
            return MISCONFIGURED(error, "in SQL, write a capture only inside backticks, as in `shop_{tenant}`.orders");
    return true;
}

static bool has_field(const char *text, const char *name)
{
    struct template template;
    bool has = template_parse(&template, text, &(struct error){0}) && template_find_field(&template, name) >= 0;
    template_free(&template);
    return has;
}

static bool is_border(struct slice literal)
{
    return slice_has(literal, ':') || slice_has(literal, '/');
}

/* A resync of one table must not take the keys of another. */
static bool check_key(const struct table_pattern *table_pattern, struct error *error)
{
    const struct rule_config *config = table_pattern->config;
    const struct template *names = &table_pattern->names->template;
    struct template key;
    bool valid = template_parse(&key, config->template, error);
    for (size_t i = 0; valid && config->action != EFFECT_DELETE && i < names->field_count; i++) {
        const char *name = names->fields[i].column;
        int at = template_find_field(&key, name);
        if (at < 0 && !(config->owns && has_field(config->owns, name)))
            valid = MISCONFIGURED(error, "the tables would share keys: put {%s} in the key, or in owns", name);
        else if (at >= 0 && (size_t)at + 1 < key.field_count && !is_border(template_literal(&key, (size_t)at + 1)))
            valid = MISCONFIGURED(error, "nothing marks where {%s} ends in the key: put ':' after it", name);
        else if (at > 0 && !is_border(buf_slice(&key.fields[at].before)))
            valid = MISCONFIGURED(error, "nothing marks where {%s} starts in the key: put ':' before it", name);
    }
    template_free(&key);
    return valid;
}

bool table_pattern_init(struct table_pattern *table_pattern, const struct rule_config *config, struct error *error)
{
    struct template names;
    struct buf text = {0};
    char shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    *table_pattern = (struct table_pattern){.config = config};
    find_leader(config, &table_pattern->leader);
    uint64_t numbers;
    if (parse_names(&names, &table_pattern->leader, &text, &numbers, error)) {
        for (size_t i = 0; i < names.field_count; i++)
            shapes[i] = numbers >> i & 1 ? SHAPE_UNSIGNED : SHAPE_ANY;
        table_pattern->names = pattern_new(buf_text(&text), shapes);
    }
    template_free(&names);
    buf_free(&text);
    bool valid =
        table_pattern->names && check_sql(config->query, error) && check_sql(config->keys, error) &&
        check_key(table_pattern, error) &&
        (!config->database || check_follower(table_pattern, &(struct table_name){config->database, ""}, error));
    for (size_t i = 0; valid && i < config->watch_count; i++)
        valid = check_follower(table_pattern, &config->watches[i].table, error) &&
                check_sql(config->watches[i].lookup, error);
    return valid;
}

void table_pattern_free(struct table_pattern *table_pattern)
{
    pattern_free(table_pattern->names);
    tdestroy(table_pattern->members, free);
    table_name_free(&table_pattern->leader);
}
