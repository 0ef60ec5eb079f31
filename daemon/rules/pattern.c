#include "rules/pattern.h"

#include "base/alloc.h"

enum { MAX_STEPS = 1 << 20 }; /* of backtracking; far above what a key of a sane template needs */

static bool find_holder(struct pattern *pattern)
{
    struct member member = member_split(slice_of(pattern->text));
    struct template key = {0};
    struct error error;
    if (!(pattern->structure = member.structure))
        return true;
    char *text = xstrndup(member.key.data, member.key.size), shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    if (template_parse(&key, text, &error))
        pattern->holder = pattern_new(text, memcpy(shapes, pattern->shapes, key.field_count));
    template_free(&key);
    free(text);
    return pattern->holder != NULL;
}

struct pattern *pattern_new(const char *text, const char *shapes)
{
    struct pattern *pattern = xcalloc(1, sizeof *pattern);
    struct error error;
    pattern->text = xstrdup(text);
    bool valid = template_parse(&pattern->template, text, &error) && strlen(shapes) == pattern->template.field_count;
    for (size_t i = 0; valid && shapes[i]; i++) {
        pattern->shapes[i] = shapes[i];
        pattern->stops_at_colons = pattern->stops_at_colons || shapes[i] == SHAPE_TEXT;
        valid = shape_exists(shapes[i]);
    }
    if (valid && find_holder(pattern))
        return pattern;
    pattern_free(pattern);
    return NULL;
}

/* Refuses an `owns` that only the server could judge, as every shard would then take every key for its own. */
static bool check_decidable(const struct condition *owns, struct error *error)
{
    struct value sample[TEMPLATE_MAX_FIELDS];
    for (size_t i = 0; i < owns->table->column_count; i++)
        sample[i] = (struct value){slice_of("1"), VALUE_KNOWN};
    return condition_is_sure(owns, sample) ||
           MISCONFIGURED(error, "it mixes types: compare an integer field with numbers, and any other with 'text' that "
                                "has no backslash");
}

/* A field is a number or else bytes, as it stands in the key. One in a digest's text cannot be named. */
bool pattern_restrict(struct pattern *pattern, const char *owns, struct error *error)
{
    if (!owns)
        return true;
    struct table *fields = table_new("", "the key");
    for (size_t i = 0; i < pattern->template.field_count; i++) {
        bool is_integer = pattern->shapes[i] == SHAPE_INTEGER || pattern->shapes[i] == SHAPE_UNSIGNED;
        const struct field *field = &pattern->template.fields[i];
        table_add_column(fields, field->is_hashed ? "" : field->column, is_integer ? "bigint" : "blob", NULL);
    }
    pattern->owns_text = xstrdup(owns);
    pattern->owns = condition_new(owns, fields, error);
    table_release(fields);
    return pattern->owns && check_decidable(pattern->owns, error);
}

struct pattern *pattern_copy(const struct pattern *pattern)
{
    struct pattern *copy = pattern ? pattern_new(pattern->text, pattern->shapes) : NULL;
    if (copy)
        pattern_restrict(copy, pattern->owns_text, &(struct error){0});
    return copy;
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    pattern_free(pattern->holder);
    template_free(&pattern->template);
    condition_free(pattern->owns);
    free(pattern->owns_text);
    free(pattern->text);
    free(pattern);
}

bool pattern_equal(const struct pattern *a, const struct pattern *b)
{
    const struct template *x = &a->template, *y = &b->template;
    if (strcmp(a->shapes, b->shapes) != 0)
        return false;
    for (size_t i = 0; i <= x->field_count; i++)
        if (!slice_equal(template_literal(x, i), template_literal(y, i)))
            return false;
    return true;
}

struct match {
    const struct pattern *pattern;
    struct slice *fields;
    uint64_t colon_fields; /* the text fields that may hold ':', as bits */
    unsigned steps_left;
    bool is_head; /* the text is only the start of a key */
};

static bool match_from(struct match *match, size_t index, struct slice rest)
{
    const struct template *template = &match->pattern->template;
    struct slice before = template_literal(template, index);
    if (match->is_head && slice_starts(before, rest))
        return true;
    if (index == template->field_count)
        return slice_equal(rest, before);
    if (!slice_starts(rest, before))
        return false;
    rest = slice_after(rest, before.size);
    enum shape shape = (enum shape)match->pattern->shapes[index];
    if (match->colon_fields >> index & 1 && shape == SHAPE_TEXT)
        shape = SHAPE_ANY;
    size_t span = shape_span(shape, rest);
    if (match->is_head && span == rest.size)
        return true;
    for (size_t size = span + 1; size-- > 0 && match->steps_left > 0; match->steps_left--) {
        struct slice field = {rest.data, size};
        if (shape_accepts(shape, field) && match_from(match, index + 1, slice_after(rest, size))) {
            if (match->fields)
                match->fields[index] = field;
            return true;
        }
        if (match->steps_left == 0)
            break;
    }
    return false;
}

bool pattern_match(const struct pattern *pattern, struct slice key, struct slice *fields)
{
    return match_from(&(struct match){pattern, fields, 0, MAX_STEPS, false}, 0, key);
}

bool pattern_match_head(const struct pattern *pattern, struct slice head)
{
    return match_from(&(struct match){pattern, NULL, 0, MAX_STEPS, true}, 0, head);
}

/* A key that the condition cannot judge counts as owned, so that at worst it is deleted. */
bool pattern_disowns(const struct pattern *pattern, struct slice key)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct value values[TEMPLATE_MAX_FIELDS];
    if (!pattern->owns || !pattern_match(pattern, key, fields))
        return false;
    for (size_t i = 0; i < pattern->template.field_count; i++)
        values[i] = (struct value){fields[i], VALUE_KNOWN};
    return condition_judge(pattern->owns, values) == MATCH_NO;
}

bool pattern_covers(const struct pattern *pattern, struct slice key)
{
    return pattern_match(pattern, key, NULL) && !pattern_disowns(pattern, key);
}

bool pattern_lies_in(const struct pattern *pattern, struct slice key, enum structure structure)
{
    return pattern->structure == structure && pattern_match_with_colons(pattern->holder, key);
}

bool pattern_match_with_colons_in(const struct pattern *pattern, uint64_t colon_fields, struct slice key,
                                  struct slice *fields)
{
    return match_from(&(struct match){pattern, fields, colon_fields, MAX_STEPS, false}, 0, key);
}

bool pattern_match_with_colons(const struct pattern *pattern, struct slice key)
{
    return pattern_match_with_colons_in(pattern, UINT64_MAX, key, NULL);
}

bool pattern_read_fields(const struct pattern *pattern, struct slice key, struct slice *fields)
{
    return pattern_match(pattern, key, fields) || pattern_match_with_colons_in(pattern, UINT64_MAX, key, fields);
}

/* Whether one can tell where the field stops, on the side where `literal` is. */
static bool is_bounded(char shape, struct slice literal)
{
    for (size_t i = 0; i < literal.size; i++)
        if (!shape_allows((enum shape)shape, literal.data[i]))
            return true;
    return shape == SHAPE_HIDDEN || shape_size((enum shape)shape) > 0;
}

/* Dashes just before a signed field are no border: "a-" and 1 would meet "a" and -1. */
static bool has_clear_start(char shape, struct slice before)
{
    while (shape_is_signed((enum shape)shape) && before.size > 0 && before.data[before.size - 1] == '-')
        before.size--;
    return is_bounded(shape, before);
}

/* Fields are read off from the left, then from the right, while each has a clear end. One may be left in the middle. */
bool shapes_are_ambiguous(const struct template *template, const char *shapes, size_t *first, size_t *second)
{
    if (template->field_count < 2)
        return false;
    size_t left = 0, right = template->field_count - 1;
    while (left < right && is_bounded(shapes[left], template_literal(template, left + 1)))
        left++;
    while (left < right && has_clear_start(shapes[right], template_literal(template, right)))
        right--;
    *first = left;
    *second = right;
    return left < right;
}

bool pattern_is_ambiguous(const struct pattern *pattern, size_t *first, size_t *second)
{
    return shapes_are_ambiguous(&pattern->template, pattern->shapes, first, second);
}
