#include "cli/explain/uncovered.h"

#include "base/json.h"
#include "base/nearest.h"
#include "cache/key_outline.h"
#include "cli/explain/by_key.h"
#include "cli/explain/output.h"

/* How far a key follows a template. */
struct parting {
    size_t offset;  /* in the key */
    size_t field;   /* that comes next, or the count of fields */
    size_t literal; /* how much of the text before that field the key has */
};

/* Sets the size of the field that starts the text: the longest that the next literal follows, or else the longest. */
static bool read_field(enum shape shape, struct slice text, struct slice next, size_t *size)
{
    bool is_read = false;
    for (size_t each = shape_span(shape, text) + 1; each-- > 0;) {
        if (!shape_accepts(shape, (struct slice){text.data, each}))
            continue;
        bool is_followed = slice_starts(slice_after(text, each), next);
        *size = is_followed || !is_read ? each : *size;
        is_read = true;
        if (is_followed)
            break;
    }
    return is_read;
}

static struct parting follow(const struct pattern *pattern, struct slice key)
{
    const struct template *template = &pattern->template;
    for (struct parting at = {0};; at.field++) {
        struct slice literal = template_literal(template, at.field);
        size_t size = 0;
        for (at.literal = 0;
             at.literal < literal.size && at.offset < key.size && key.data[at.offset] == literal.data[at.literal];
             at.offset++)
            at.literal++;
        if (at.literal < literal.size || at.field == template->field_count ||
            !read_field((enum shape)pattern->shapes[at.field], slice_after(key, at.offset),
                        template_literal(template, at.field + 1), &size))
            return at;
        at.offset += size;
    }
}

/* The size of a prefix without which the pattern would match, or 0. */
static size_t find_other_prefix(const struct pattern *pattern, struct slice key)
{
    for (size_t size = 1; template_prefix(&pattern->template).size > 0 && size < key.size; size++)
        if (outline_is_separator(key.data[size - 1]) && pattern_match(pattern, slice_after(key, size), NULL))
            return size;
    return 0;
}

/* Whether a slip or two would turn the template's literal text into the key's. */
static bool is_misspelt(const struct template *template, struct slice key)
{
    struct buf outline = {0}, text = {0};
    outline_add(&outline, key);
    for (size_t i = 0; i <= template->field_count; i++)
        buf_printf(&text, "%.*s%s", SLICE_ARGS(template_literal(template, i)), i < template->field_count ? "\1" : "");
    struct nearest nearest = {.wanted = buf_text(&outline)};
    nearest_offer(&nearest, buf_text(&text));
    buf_free(&outline);
    buf_free(&text);
    return nearest.best;
}

static size_t measure_nearness(const struct subject *subject, const struct plan *plan, struct slice key)
{
    const struct pattern *pattern = pattern_of_key(plan->pattern);
    struct slice bare = key_without_prefix(subject->config, plan->rule, key);
    size_t prefix = find_other_prefix(pattern, key);
    return 1 + (prefix ? 3 * key.size - prefix
                       : follow(pattern, bare).offset + (is_misspelt(&pattern->template, bare) ? bare.size / 2 : 0));
}

static void add_difference(struct buf *out, const struct plan *plan, struct slice key)
{
    const struct template *template = &pattern_of_key(plan->pattern)->template;
    struct parting at = follow(pattern_of_key(plan->pattern), key);
    struct slice expected = slice_after(template_literal(template, at.field), at.literal);
    if (at.offset > 0)
        buf_printf(out, "after \"%.*s\", ", (int)at.offset, key.data);
    if (at.offset == key.size)
        buf_add_text(out, "the key ends");
    else
        buf_printf(out, "the key has \"%.*s\"", SLICE_ARGS(slice_after(key, at.offset)));
    if (expected.size > 0)
        buf_printf(out, " where the rule has \"%.*s\"", SLICE_ARGS(expected));
    else if (at.field == template->field_count)
        buf_add_text(out, " where the rule's ends");
    else
        buf_printf(out, " where the rule has {%s}, of type %s%s", template->fields[at.field].column,
                   plan->table->columns[plan->key_fields[at.field]].type,
                   plan->rule->key.fields[at.field].filter_count ? ", after its filters" : "");
}

static void add_reason(struct buf *out, const struct subject *subject, const struct plan *plan, struct slice key)
{
    const struct cache_config *cache = &subject->config->caches[plan->rule->config->caches[0]];
    size_t prefix = find_other_prefix(pattern_of_key(plan->pattern), key);
    if (prefix)
        buf_printf(out, "the key has the prefix \"%.*s\", where cache \"%s\" has \"%.*s\"", (int)prefix, key.data,
                   cache->name, SLICE_ARGS(cache->prefix_key ? slice_of(cache->prefix_key->written) : cache->prefix));
    else
        add_difference(out, plan, key_without_prefix(subject->config, plan->rule, key));
}

/* A rule that does not fit its table has no pattern, and may yet be meant. */
static const struct rule *find_nearest(const struct subject *subject, struct slice key, struct buf *reason)
{
    const struct catalog *catalog = subject->catalog;
    const struct plan *best = NULL;
    size_t most = 0;
    for (uint32_t i = 0; i < catalog->rule_count; i++) {
        const struct plan *plan = catalog_plan(catalog, i);
        const struct rule *rule = catalog->rules->at[i];
        struct slice start = template_prefix(&rule->key);
        struct error error;
        if (!plan && start.size > 0 && slice_starts(key_without_prefix(subject->config, rule, key), start) &&
            !catalog_check_rule(catalog, i, &error)) {
            buf_add_text(reason, error.text);
            return rule;
        }
        size_t nearness = plan && plan->pattern ? measure_nearness(subject, plan, key) : 0;
        best = nearness > most ? plan : best;
        most = nearness > most ? nearness : most;
    }
    if (best)
        add_reason(reason, subject, best, key);
    return best ? best->rule : NULL;
}

void uncovered_add_output(struct buf *out, const struct subject *subject, struct slice key, bool as_json)
{
    struct buf reason = {0}, name = {0};
    const struct rule *rule = find_nearest(subject, key, &reason);
    if (as_json) {
        json_begin_object(out, NULL);
        json_text(out, "rule", NULL);
        json_text(out, "verdict", "uncovered");
        json_bytes(out, "key", key);
        if (rule) {
            json_text(out, "nearest", rule->config->name);
            json_text(out, "template", rule->config->key);
            json_bytes(out, "note", buf_slice(&reason));
        }
        buf_add_text(out, "}\n");
    } else {
        output_add_line(out, "key", key);
        output_add_line(out, "verdict", slice_of("uncovered: no rule covers it, so stoker never changes it"));
        if (rule) {
            buf_printf(&name, "%s (%s), at %s", rule->config->name, rule->config->key, rule->config->place);
            output_add_line(out, "nearest", buf_slice(&name));
            output_add_line(out, "differs", buf_slice(&reason));
        }
    }
    buf_free(&reason);
    buf_free(&name);
}
