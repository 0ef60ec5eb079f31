#include "cli/adopt/trial.h"

#include "base/alloc.h"
#include "cli/adopt/match.h"
#include "cli/adopt/words.h"
#include "cli/init/secrets.h"
#include "source/indexes.h"

enum { FOUND_PERCENT = 80, HELD_PERCENT = 60, NUMBERS_PERCENT = 20, MAX_CANDIDATES = 40 };

/* A table and a unique key that the layout's fields might stand for. */
struct candidate {
    struct match match;
    struct naming naming;
    size_t held;   /* how many sampled values hold text of their row */
    unsigned rank; /* higher is better; 0 if the evidence is too weak for a rule */
};

/* The state of one trial. */
struct search {
    const struct trial *trial;
    struct key_layout layout;
    struct candidate *candidates;
    size_t count;
    const struct table *named; /* some table that the key names */
    struct buf *why_not;
};

/* Offers each way to give the remaining columns of the unique key a field of their own. */
static void offer_fields(struct search *search, struct candidate candidate, size_t done, unsigned used)
{
    const struct match *match = &candidate.match;
    if (done == match->unique->count) {
        if (search->count < MAX_CANDIDATES)
            *APPEND(search->candidates, search->count) = candidate;
        return;
    }
    const struct column *column = &match->table->columns[match->unique->at[done]];
    for (size_t i = 0; i < search->layout.field_count && !secrets_in_column(match->table, column); i++) {
        char mark = search->layout.marks[i];
        bool is_named = candidate.naming.strength != NAMES_NOTHING;
        if (used >> i & 1 || (!is_named && mark == MARK_INTEGER))
            continue;
        candidate.match.fields[done] = i;
        candidate.match.is_hashed = false;
        if (match_can_spell(mark, column))
            offer_fields(search, candidate, done + 1, used | 1U << i);
        candidate.match.is_hashed = true;
        if (is_named && match->unique->count == 1 && (mark == MARK_HEX32 || mark == MARK_HEX40))
            offer_fields(search, candidate, done + 1, used | 1U << i);
    }
}

static void offer_tables(struct search *search, enum naming_strength strength)
{
    const struct proposals *tables = search->trial->tables;
    for (const struct proposal *each = tables->at; each < tables->at + tables->count; each++) {
        const struct table *table = each->table;
        struct naming naming = table ? words_find_table(search->layout.outline, table) : (struct naming){0};
        if (!table || naming.strength != strength || table_name_is_pattern(&each->name) ||
            secrets_in_table(table->name))
            continue;
        search->named = strength && !search->named ? table : search->named;
        for (const struct column_list *unique = table->uniques; unique < table->uniques + table->unique_count; unique++)
            if (unique->count <= search->layout.field_count)
                offer_fields(search, (struct candidate){{&search->layout, table, .unique = unique}, .naming = naming},
                             0, 0);
    }
}

static bool has_rows(const struct match *match)
{
    return match->is_spelt && match->found > GROUP_RARE &&
           match->found * 100 >= match->layout->own_count * FOUND_PERCENT;
}

static bool is_confirmed(const struct candidate *candidate)
{
    return candidate->held > 0 && candidate->held * 100 >= candidate->match.found * HELD_PERCENT;
}

static bool is_expected(const struct candidate *candidate, struct slice word)
{
    const struct match *match = &candidate->match;
    struct slice name = candidate->naming.words;
    bool expected = (word.data >= name.data && word.data < name.data + name.size) || word_is_filler(word) ||
                    words_have(slice_of(match->table->name), word) ||
                    words_have(slice_of(match->table->database), word);
    for (size_t i = 0; i < match->layout->field_count; i++)
        expected = expected || words_have(slice_of(match->sources[i].column->name), word);
    return expected;
}

/* Whether the key's words are just the table's name, and those of its fields' columns. */
static bool is_plainly_named(const struct search *search, const struct candidate *candidate)
{
    struct slice rest = slice_after(search->layout.outline, search->trial->namespace_size);
    bool is_plain = candidate->naming.strength != NAMES_NOTHING;
    for (struct slice word; is_plain && words_next(&rest, &word);)
        is_plain = is_expected(candidate, word);
    return is_plain;
}

/* Values count most, then the table's name, then the columns' names before their fields, then the primary key. */
static unsigned rank_of(const struct search *search, const struct candidate *candidate)
{
    const struct match *match = &candidate->match;
    unsigned labels = 0;
    if (!is_confirmed(candidate) && !is_plainly_named(search, candidate))
        return 0;
    for (size_t i = 0; match->unique->count > 1 && i < search->layout.field_count; i++) {
        struct slice name = slice_of(match->sources[i].column->name), word;
        labels += words_next(&name, &word) && words_have(search->layout.literals[i], word);
    }
    return 1 + is_confirmed(candidate) * 1000 + candidate->naming.strength * 100 + labels * 10 +
           (match->unique == match->table->uniques);
}

static bool gather_evidence(struct search *search, struct candidate *candidate, struct error *error)
{
    const struct trial *trial = search->trial;
    struct match *match = &candidate->match;
    struct index index;
    bool going = index_choose_for_search(trial->sql, match->table, match->unique, &index, error) &&
                 (!index.name || match_run(match, trial->sql, error));
    index_free(&index);
    if (!going || !has_rows(match))
        return going;
    if (!key_layout_fetch(&search->layout, trial->cache, error))
        return false;
    for (size_t i = 0; i < search->layout.own_count; i++)
        candidate->held += match_is_in_value(match, i);
    candidate->rank = rank_of(search, candidate);
    return true;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a, *second = b;
    if (first->rank != second->rank)
        return first->rank < second->rank ? 1 : -1;
    if (has_rows(&first->match) != has_rows(&second->match))
        return has_rows(&second->match) ? 1 : -1;
    return (first->match.found < second->match.found) - (first->match.found > second->match.found);
}

static bool has_same_sources(const struct match *a, const struct match *b)
{
    for (size_t i = 0; i < a->layout->field_count; i++)
        if (a->sources[i].column != b->sources[i].column)
            return false;
    return true;
}

/* Another candidate with as good a rank, unless it lacks a tenth of the best one's rows. */
static const struct candidate *find_rival(const struct search *search)
{
    const struct candidate *best = search->candidates;
    for (const struct candidate *each = best + 1; each < best + search->count && each->rank == best->rank; each++)
        if (each->match.found * 10 > best->match.found * 9 && !has_same_sources(&each->match, &best->match))
            return each;
    return NULL;
}

/* A text field takes any text, so a key without a row is suspect if it looks like state. */
static const char *judge_contents(const struct search *search, const struct match *match)
{
    const struct key_layout *layout = &search->layout;
    size_t numbers = 0;
    bool has_suspect = false;
    for (size_t i = 0; i < layout->own_count; i++) {
        const struct sample *sample = &layout->samples[i];
        if (sample->content == CONTENT_STRUCTURE)
            return "some are Redis keys of another type than a string";
        numbers += sample->content == CONTENT_NUMBER && !match_is_in_value(match, i);
        has_suspect =
            has_suspect || (match->rows[i].size == 0 && memchr(layout->marks, MARK_TEXT, layout->field_count) &&
                            (sample->content == CONTENT_NUMBER || words_suggest_state(slice_of(sample->example->key))));
    }
    if (numbers * 100 > layout->own_count * NUMBERS_PERCENT)
        return "their values are numbers, flags or tokens, so they may be counters or locks";
    return has_suspect ? "some have no row, and may be counters, locks or sessions" : NULL;
}

/* Sets, for each group that the pattern reaches, how many more of its samples have a row than have none. */
static void count_covered(const struct match *match, const struct pattern *pattern, int *balances, bool *is_covered)
{
    for (size_t i = 0; i < match->layout->count; i++) {
        const struct sample *sample = &match->layout->samples[i];
        if (pattern_match(pattern, slice_of(sample->example->key), NULL)) {
            is_covered[sample->group] = true;
            balances[sample->group] += match->rows[i].size > 0 ? 1 : -1;
        }
    }
}

/* Gives the next rule to the groups that it covers, unless one of them is somebody else's. */
static bool claim_groups(const struct trial *trial, const struct match *match, const struct pattern *pattern)
{
    struct verdicts *verdicts = trial->verdicts;
    size_t count = verdicts->groups.count;
    int *balances = xcalloc(count, sizeof *balances);
    bool *is_covered = xcalloc(count, sizeof *is_covered), is_free = true;
    count_covered(match, pattern, balances, is_covered);
    for (size_t i = 0; i < count; i++)
        is_free = is_free && (!is_covered[i] || balances[i] > 0 || verdicts->at[i].rule);
    for (size_t i = 0; is_free && i < count; i++)
        if (is_covered[i] && !verdicts->at[i].rule)
            verdicts->at[i].rule = verdicts->rule_count + 1;
    free(balances);
    free(is_covered);
    return is_free;
}

static void add_rule(const struct search *search, const struct candidate *best)
{
    const struct key_layout *layout = &search->layout;
    struct verdicts *verdicts = search->trial->verdicts;
    struct adopted *rule = APPEND(verdicts->rules, verdicts->rule_count);
    *rule = (struct adopted){best->match.table,  .tried = layout->own_count,        .found = best->match.found,
                             .held = best->held, .is_named = best->naming.strength, .is_confirmed = is_confirmed(best)};
    match_add_template(&best->match, false, &rule->key);
    match_add_template(&best->match, true, &rule->lowered_key);
    size_t size = rule->is_named ? (size_t)(best->naming.words.data - layout->outline.data) : SIZE_MAX;
    buf_add(&rule->namespace, layout->outline.data, search->trial->namespace_size);
    buf_add(&rule->head, layout->outline.data, size < layout->literals->size ? size : rule->namespace.size);
    for (size_t i = 0; i < layout->own_count; i++)
        rule->has_pickles = rule->has_pickles || slice_starts(buf_slice(&layout->samples[i].value), slice_of("\x80"));
}

static void explain_lack_of_rows(const struct search *search)
{
    const struct match *best = search->count > 0 ? &search->candidates->match : NULL;
    if (!search->named)
        buf_add_text(search->why_not, "they name no table");
    else if (!best)
        buf_printf(search->why_not, "their fields fit no unique key of %s", search->named->name);
    else if (best->is_spelt || best->found * 100 < search->layout.own_count * FOUND_PERCENT)
        buf_printf(search->why_not, "only %zu of %zu sampled have a row in %s", best->found, search->layout.own_count,
                   best->table->name);
    else
        buf_printf(search->why_not, "they have a field that no one column of %s gives", best->table->name);
}

static bool conclude(struct search *search, struct error *error)
{
    const struct candidate *best = search->candidates, *rival = find_rival(search);
    const char *name = best->match.table->name, *fault = judge_contents(search, &best->match);
    bool only_low_ids = false;
    if (!fault && best->rank && !is_confirmed(best) &&
        !match_has_only_low_ids(&best->match, search->trial->sql, &only_low_ids, error))
        return false;
    struct pattern *pattern = match_pattern(&best->match);
    if (fault)
        buf_add_text(search->why_not, fault);
    else if (!best->rank)
        buf_printf(search->why_not,
                   "they have rows in %s, but neither their words nor their values show that they are copies of those",
                   name);
    else if (only_low_ids)
        buf_printf(search->why_not, "their numbers are only the lowest of %s, as page numbers would be", name);
    else if (rival && rival->match.table == best->match.table)
        buf_printf(search->why_not, "they fit the columns of %s in more than one way", name);
    else if (rival)
        buf_printf(search->why_not, "they fit %s.%s and %s.%s alike: choose with --database or --table",
                   best->match.table->database, name, rival->match.table->database, rival->match.table->name);
    else if (!pattern || slice_has(search->layout.outline, '*') || search->layout.literals->size == 0)
        buf_add_text(search->why_not, "a template cannot spell them");
    else if (!claim_groups(search->trial, &best->match, pattern))
        buf_printf(search->why_not, "a rule on %s would also delete keys of another shape", name);
    else
        add_rule(search, best);
    pattern_free(pattern);
    return true;
}

static bool find_table(struct search *search, struct error *error)
{
    offer_tables(search, NAMES_ALL);
    offer_tables(search, NAMES_END);
    if (!search->named && !search->trial->needs_name &&
        !memchr(search->layout.marks, MARK_TOKEN, search->layout.field_count))
        offer_tables(search, NAMES_NOTHING);
    if (search->count > 0)
        key_layout_gather(&search->layout, &search->trial->verdicts->groups, search->trial->group);
    for (size_t i = 0; i < search->count && search->layout.own_count > 0; i++)
        if (!gather_evidence(search, &search->candidates[i], error))
            return false;
    if (search->count > 0)
        qsort(search->candidates, search->count, sizeof *search->candidates, compare_candidates);
    if (search->count > 0 && has_rows(&search->candidates->match))
        return conclude(search, error);
    explain_lack_of_rows(search);
    return true;
}

bool trial_run(const struct trial *trial, struct slice outline, struct error *error)
{
    struct search search = {trial, .why_not = &trial->verdicts->at[trial->group].why_not};
    bool ran = true;
    search.why_not->size = 0;
    if (!key_layout_init(&search.layout, outline))
        buf_add_text(search.why_not, "they have too many fields");
    else
        ran = find_table(&search, error);
    for (size_t i = 0; i < search.count; i++)
        match_free(&search.candidates[i].match);
    free(search.candidates);
    key_layout_free(&search.layout);
    return ran;
}
