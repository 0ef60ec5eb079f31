#include "cli/adopt/verdicts.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "cli/adopt/trial.h"
#include "cli/adopt/words.h"

enum { LIMIT_MS = 30000, MAX_GROUPS_TRIED = 200 };

/* The table that the outline names at just this offset, or NULL. */
static const struct table *table_named_at(const struct proposals *tables, struct slice outline, size_t offset)
{
    struct slice rest = slice_after(outline, offset);
    for (const struct proposal *each = tables->at; each < tables->at + tables->count; each++)
        if (each->table && words_find_table(rest, each->table).words.data == rest.data)
            return each->table;
    return NULL;
}

/* A namespace, such as Rails's, precedes the names of several tables, or else several shapes and nearly all keys. */
static bool is_namespace(const struct trial *trial, struct slice head)
{
    const struct key_groups *groups = &trial->verdicts->groups;
    const struct table *first = NULL;
    uint64_t keys = 0, shapes = 0;
    for (size_t i = 0; i < groups->count; i++) {
        struct slice outline = buf_slice(&groups->at[i].outline);
        if (!slice_starts(outline, head))
            continue;
        shapes++;
        const struct table *table = groups->at[i].is_sought && groups->at[i].count > GROUP_RARE
                                        ? table_named_at(trial->tables, outline, head.size)
                                        : NULL;
        if (table && first && table != first)
            return true;
        first = first ? first : table;
        keys += groups->at[i].count;
    }
    return shapes > 1 && keys * 10 >= groups->key_count * 9;
}

static size_t measure_namespace(const struct trial *trial, struct slice outline)
{
    size_t literal = 0;
    while (literal < outline.size && !outline_is_mark(outline.data[literal]))
        literal++;
    size_t size = words_framework_prefix((struct slice){outline.data, literal}, &(const char *){NULL});
    if (table_named_at(trial->tables, outline, 0))
        return 0;
    for (size_t end = 1; size == 0 && end < literal; end++)
        if (outline_is_separator(outline.data[end - 1]) && table_named_at(trial->tables, outline, end))
            return is_namespace(trial, (struct slice){outline.data, end}) ? end : 0;
    return size;
}

/* The stretch between ':' and '/' that has the outline's last mark. */
struct segment {
    size_t start, first_mark, end;
};

static struct segment last_segment(struct slice outline)
{
    size_t at = outline.size;
    while (at > 0 && !outline_is_mark(outline.data[at - 1]))
        at--;
    struct segment segment = {at, outline.size, at};
    for (; segment.start > 0 && !strchr(":/", outline.data[segment.start - 1]); segment.start--)
        if (outline_is_mark(outline.data[segment.start - 1]))
            segment.first_mark = segment.start - 1;
    while (segment.end < outline.size && !strchr(":/", outline.data[segment.end]))
        segment.end++;
    return segment;
}

/* What looks like words and a number may be one slug, as in post:top-10. So wider fields are tried first. */
static bool try_wider_fields(struct trial trial, struct slice outline, struct error *error)
{
    struct segment segment = last_segment(outline);
    struct buf wider = {0};
    bool going = true;
    trial.needs_name = true;
    for (size_t at = segment.start; going && at <= segment.first_mark && !trial.verdicts->at[trial.group].rule; at++) {
        if (at <= trial.namespace_size || at + 1 == segment.end || !outline_is_separator(outline.data[at - 1]))
            continue;
        wider.size = 0;
        buf_printf(&wider, "%.*s%c%.*s", (int)at, outline.data, MARK_TEXT,
                   SLICE_ARGS(slice_after(outline, segment.end)));
        going = trial_run(&trial, buf_slice(&wider), error);
    }
    buf_free(&wider);
    return going;
}

static bool judge(struct trial trial, int64_t until_ms, struct error *error)
{
    const struct key_group *group = &trial.verdicts->groups.at[trial.group];
    struct verdict *verdict = &trial.verdicts->at[trial.group];
    struct slice outline = buf_slice(&group->outline);
    const char *state = words_suggest_state(outline);
    if (state)
        buf_printf(&verdict->why_not, "by their name, they are %s", state);
    else if (group->pattern->template.field_count == 0)
        buf_add_text(&verdict->why_not, "no field ties them to a row");
    else if (group->count <= GROUP_RARE)
        buf_add_text(&verdict->why_not, "there are too few to tell");
    else if ((trial.group >= MAX_GROUPS_TRIED && !group->is_sought) || clock_ms() >= until_ms)
        buf_add_text(&verdict->why_not, "they were not tried, as there are so many shapes: narrow them with --prefix");
    if (verdict->why_not.size > 0)
        return true;
    trial.namespace_size = measure_namespace(&trial, outline);
    return try_wider_fields(trial, outline, error) && (verdict->rule || trial_run(&trial, outline, error));
}

/* Two applications may share a cache, and have tables of the same name. The values then tell whose these are. */
static bool is_another_applications(const struct verdicts *verdicts, const struct adopted *rule)
{
    bool is_rivalled = false;
    for (const struct adopted *other = verdicts->rules; other < verdicts->rules + verdicts->rule_count; other++) {
        if (other->is_confirmed && slice_equal(buf_slice(&other->namespace), buf_slice(&rule->namespace)))
            return false;
        is_rivalled = is_rivalled || (other->is_confirmed && other->table == rule->table);
    }
    return is_rivalled;
}

static void free_rule(struct adopted *rule)
{
    buf_free(&rule->key);
    buf_free(&rule->lowered_key);
    buf_free(&rule->head);
    buf_free(&rule->namespace);
}

static void drop_other_applications(struct verdicts *verdicts)
{
    for (size_t number = verdicts->rule_count; number > 0; number--) {
        struct adopted *rule = &verdicts->rules[number - 1];
        if (!is_another_applications(verdicts, rule))
            continue;
        for (struct verdict *verdict = verdicts->at; verdict < verdicts->at + verdicts->groups.count; verdict++) {
            if (verdict->rule == number) {
                verdict->why_not.size = 0;
                buf_printf(&verdict->why_not, "keys with another prefix hold the rows of %s, and these do not",
                           rule->table->name);
            }
            verdict->rule = verdict->rule == number ? 0 : verdict->rule - (verdict->rule > number);
        }
        free_rule(rule);
        memmove(rule, rule + 1, (verdicts->rule_count-- - number) * sizeof *rule);
    }
}

/* A rule for post:{slug} also takes post:7. That is harmless if post:{id} is adopted, so such shapes go first. */
static bool goes_first(struct slice outline)
{
    struct segment segment = last_segment(outline);
    return !slice_has(outline, MARK_TEXT) && !slice_has(outline, MARK_EMAIL) && segment.first_mark + 1 == segment.end &&
           (segment.start == segment.first_mark || segment.start == 0);
}

bool verdicts_reach(struct verdicts *verdicts, const struct proposals *tables, const struct cache_setup *cache,
                    struct sql *sql, struct error *error)
{
    int64_t until_ms = clock_ms() + LIMIT_MS;
    verdicts->at = xcalloc(verdicts->groups.count + 1, sizeof *verdicts->at);
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < verdicts->groups.count; i++)
            if (!verdicts->at[i].rule && goes_first(buf_slice(&verdicts->groups.at[i].outline)) == (round == 0) &&
                !judge((struct trial){verdicts, tables, cache, sql, .group = i}, until_ms, error))
                return false;
    drop_other_applications(verdicts);
    return true;
}

uint64_t verdicts_count_keys(const struct verdicts *verdicts, size_t rule)
{
    uint64_t count = 0;
    for (size_t i = 0; i < verdicts->groups.count; i++)
        count += verdicts->at[i].rule == rule + 1 ? verdicts->groups.at[i].count : 0;
    return count;
}

void verdicts_free(struct verdicts *verdicts)
{
    for (size_t i = 0; verdicts->at && i < verdicts->groups.count; i++)
        buf_free(&verdicts->at[i].why_not);
    for (size_t i = 0; i < verdicts->rule_count; i++)
        free_rule(&verdicts->rules[i]);
    free(verdicts->at);
    free(verdicts->rules);
    key_groups_free(&verdicts->groups);
    *verdicts = (struct verdicts){0};
}
