#include "cli/explain/by_key.h"

#include "base/alloc.h"
#include "cache/key_outline.h"
#include "source/select.h"

enum { MAX_SCANNED_ROWS = 1000000 };

/* A prefix that is read from another key may have any value here. */
static size_t measure_prefix(const struct cache_config *cache, struct slice key)
{
    const struct prefix_config *varying = cache->prefix_key;
    struct slice start = varying ? varying->start : cache->prefix;
    if (!slice_starts(key, start))
        return 0;
    size_t size = start.size;
    while (varying && size < key.size && !outline_is_separator(key.data[size]))
        size++;
    return !varying                                                                  ? size
           : size > start.size && slice_starts(slice_after(key, size), varying->end) ? size + varying->end.size
                                                                                     : 0;
}

struct slice key_without_prefix(const struct config *config, const struct rule *rule, struct slice key)
{
    size_t size = 0;
    for (size_t i = 0; size == 0 && i < rule->config->cache_count; i++)
        size = measure_prefix(&config->caches[rule->config->caches[i]], key);
    return slice_after(key, size);
}

/* One rule's claim to the key. */
struct claim {
    struct subject subject;
    const struct plan *plan;
    struct slice key;
    bool has_colons; /* in a text field, so the key is the rule's only if it has a row */
    bool is_hidden;  /* a field does not tell its column's value */
    size_t scanned;
    struct buf text, scratch;
};

static bool read_fields(struct claim *claim, struct slice key)
{
    const struct plan *plan = claim->plan;
    const struct pattern *pattern = pattern_of_key(plan->pattern);
    struct slice fields[TEMPLATE_MAX_FIELDS];
    if (!pattern_read_fields(pattern, key, fields))
        return false;
    claim->key = key;
    claim->has_colons = !pattern_match(pattern, key, NULL);
    for (size_t i = 0; i < pattern->template.field_count; i++) {
        const struct field *field = &plan->rule->key.fields[i];
        claim->text.size = 0;
        buf_add_slice(&claim->text, fields[i]);
        if (field_reverse(field, &plan->table->columns[plan->key_fields[i]], &claim->text))
            known_set(&claim->subject.knowns, field->column, &(struct value){buf_slice(&claim->text), VALUE_KNOWN});
        else
            claim->is_hidden = true;
    }
    return true;
}

static bool note_row(void *context, const struct value *row)
{
    struct claim *claim = context;
    const struct plan *plan = claim->plan;
    const struct template *key = &plan->rule->key;
    claim->scanned++;
    claim->text.size = 0;
    if (!claim->is_hidden ||
        template_render(key, plan->key_fields, row, &claim->scratch, &claim->text) != VALUE_KNOWN ||
        !slice_equal(member_split(buf_slice(&claim->text)).key, claim->key))
        return true;
    for (size_t i = 0; i < key->field_count; i++)
        known_set(&claim->subject.knowns, key->fields[i].column, &row[plan->key_fields[i]]);
    claim->is_hidden = false;
    return true;
}

/* A digest hides its row, so this makes the key of each row that has the other fields. */
static bool scan(struct claim *claim, struct sql *sql, struct error *error)
{
    const struct plan *plan = claim->plan;
    struct buf condition = {0};
    subject_add_condition(&claim->subject, plan->rule, plan->table, &condition);
    buf_printf(&condition, "%s LIMIT %d", condition.size ? "" : "TRUE", MAX_SCANNED_ROWS);
    bool read = select_where(sql, &(struct selection){plan->table, &plan->key_columns, NULL, note_row, claim},
                             buf_slice(&condition), error);
    buf_free(&condition);
    return read;
}

static bool seek_row(struct claim *claim, struct sql *sql, struct error *error)
{
    if (claim->plan->rule->config->kind == RULE_WATCHES)
        return true;
    if (claim->is_hidden && !scan(claim, sql, error))
        return false;
    if (!claim->is_hidden)
        return subject_seek_row(&claim->subject, claim->plan, sql, error);
    claim->subject.presence = claim->scanned < MAX_SCANNED_ROWS ? ROW_ABSENT : ROW_NOT_SOUGHT;
    return true;
}

/* If the fields give no key or another one, the key that was asked for is kept, and has no value to compare with. */
static bool make_key(struct claim *claim, struct error *error)
{
    struct subject *subject = &claim->subject;
    struct subject_key *key = subject->keys;
    if (!subject_make_key(subject, key, error))
        return false;
    if (key->plan && slice_equal(member_split(buf_slice(&key->key)).key, claim->key))
        return true;
    if (!key->plan && subject->presence != ROW_ABSENT &&
        (rule_stores(claim->plan->rule) || claim->plan->pattern->holder))
        return REFUSE(error,
                      "rule \"%s\" covers the key, but the key does not tell all of its fields. Run stoker explain "
                      "with the rule's name; %s",
                      subject->rule->name, buf_text(&key->why_not));
    if (key->plan && subject->presence != ROW_NOT_SOUGHT)
        subject->presence = ROW_SPELT_OTHERWISE;
    key->plan = claim->plan;
    key->key.size = key->tuple.size = 0;
    buf_add_slice(&key->key, claim->key);
    return true;
}

static void claim_free(struct claim *claim)
{
    subject_free(&claim->subject);
    buf_free(&claim->text);
    buf_free(&claim->scratch);
}

/* Of several rules, the one shown is the first that has a row, and then one that has a value. 0 is no claim at all. */
static int strength_of(const struct claim *claim)
{
    enum presence presence = claim->subject.presence;
    if (!claim->key.data || (claim->has_colons && presence == ROW_ABSENT))
        return 0;
    return 1 + rule_stores(claim->plan->rule) + 2 * (presence != ROW_ABSENT) +
           4 * !pattern_disowns(claim->plan->pattern, claim->key);
}

static bool make_claim(struct claim *claim, struct slice key, struct sql *sql, struct error *error)
{
    struct subject *subject = &claim->subject;
    const struct rule *rule = claim->plan->rule;
    if (!read_fields(claim, key_without_prefix(subject->config, rule, key)) && !read_fields(claim, key))
        return true;
    subject->member = rule;
    subject->rule = APPEND(subject->keys, subject->key_count)->written = rule_as_written(rule);
    return seek_row(claim, sql, error);
}

bool subject_find_by_key(struct subject *subject, struct slice key, struct sql *sql, struct error *error)
{
    struct claim best = {.subject = *subject};
    struct texts names = {0};
    bool going = true;
    for (uint32_t i = 0; going && i < subject->catalog->rule_count; i++) {
        struct claim claim = {*subject, .plan = catalog_plan(subject->catalog, i)};
        going = !claim.plan || !claim.plan->pattern || make_claim(&claim, key, sql, error);
        if (strength_of(&claim) > 0 &&
            (names.count == 0 || strcmp(names.at[names.count - 1], claim.subject.rule->name) != 0))
            *APPEND(names.at, names.count) = claim.subject.rule->name;
        if (strength_of(&claim) > strength_of(&best)) {
            claim_free(&best);
            best = claim;
        } else {
            claim_free(&claim);
        }
    }
    best.subject.covering = names;
    going = going && (!best.plan || make_key(&best, error));
    *subject = best.subject;
    best.subject = (struct subject){0};
    claim_free(&best);
    return going;
}
