/* Templates and their patterns. The parts are a template, any key, and a value for each field (see samples.h). */
#include "fuzz/samples.h"
#include "rules/pattern.h"

/* Matching an ambiguous pattern backtracks, and gives up in the end. These keep it well short of that. */
enum { MAX_AMBIGUOUS_FIELDS = 3, LONGEST_AMBIGUOUS_KEY = 80 };

static bool is_quick(const struct pattern *pattern, struct slice key)
{
    size_t first, second;
    return !pattern_is_ambiguous(pattern, &first, &second) ||
           (pattern->template.field_count <= MAX_AMBIGUOUS_FIELDS && key.size <= LONGEST_AMBIGUOUS_KEY);
}

static bool has_filter(const struct field *field, enum filter_kind kind)
{
    for (size_t i = 0; i < field->filter_count; i++)
        if (field->filters[i].kind == kind)
            return true;
    return false;
}

/* With `values`, those are what the fields must give back. */
static void reverse_fields(const struct template *template, const struct table *table, const struct slice *fields,
                           const struct value *values)
{
    for (size_t i = 0; i < template->field_count; i++) {
        const struct field *field = &template->fields[i];
        struct buf text = {0};
        buf_add_slice(&text, fields[i]);
        bool reversed = field_reverse(field, &table->columns[i], &text);
        if (values && field_is_reversible(field) && !has_filter(field, FILTER_LOWER))
            REQUIRE(reversed && slice_equal(buf_slice(&text), values[i].text));
        buf_free(&text);
    }
}

static void check_own_key(const struct pattern *pattern, const struct table *table, const struct value *values)
{
    unsigned columns[TEMPLATE_MAX_FIELDS];
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct buf key = {0}, scratch = {0};
    size_t first, second;
    for (unsigned i = 0; i < TEMPLATE_MAX_FIELDS; i++)
        columns[i] = i;
    REQUIRE(template_render(&pattern->template, columns, values, &scratch, &key) == VALUE_KNOWN);
    if (is_quick(pattern, buf_slice(&key))) {
        REQUIRE(pattern_match(pattern, buf_slice(&key), fields));
        reverse_fields(&pattern->template, table, fields,
                       pattern_is_ambiguous(pattern, &first, &second) ? NULL : values);
    }
    buf_free(&key);
    buf_free(&scratch);
}

static void check_other_key(const struct pattern *pattern, const struct table *table, struct slice key)
{
    struct slice fields[TEMPLATE_MAX_FIELDS];
    struct pattern *copy = pattern_copy(pattern);
    REQUIRE(pattern_equal(pattern, copy) && template_may_meet(&pattern->template, &copy->template));
    if (is_quick(pattern, key) && pattern_match(copy, key, fields))
        reverse_fields(&pattern->template, table, fields, NULL);
    if (pattern->holder && pattern->holder->template.field_count <= 2)
        pattern_lies_in(pattern, key, pattern->structure);
    pattern_free(copy);
}

/* Adds a column for |uuid, and gives a value of it that is made from the part. */
static struct slice add_uuid_column(struct table *table, const char *name, struct slice part, struct buf *value)
{
    bool is_binary = part.size % 2;
    table_add_column(table, name, is_binary ? "binary(16)" : "char(32)", NULL);
    filter_apply(&(struct filter){.kind = FILTER_MD5}, part, value);
    return (struct slice){value->data, is_binary ? 16 : 32};
}

static void check_pattern(const char *text, const struct template *template, struct parts *parts)
{
    struct table *table = table_new("shop", "t");
    struct slice other_key = parts_next(parts);
    struct row row = {0};
    char shapes[TEMPLATE_MAX_FIELDS + 1] = "";
    row_reserve(&row, template->field_count);
    for (size_t i = 0; i < template->field_count; i++) {
        struct slice value = (has_filter(&template->fields[i], FILTER_UUID) ? add_uuid_column : add_sample_column)(
            table, "c", parts_next(parts), &row.scratch[i]);
        row.values[i] = (struct value){value, VALUE_KNOWN};
        shapes[i] = (char)shape_of(&template->fields[i], &table->columns[i], slice_has(value, ':'));
    }
    struct pattern *pattern = pattern_new(text, shapes);
    REQUIRE(pattern || member_split(slice_of(text)).structure);
    if (pattern) {
        check_own_key(pattern, table, row.values);
        check_other_key(pattern, table, other_key);
    }
    pattern_free(pattern);
    row_free(&row);
    table_release(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct parts parts = parts_of(data, size);
    const char *text = parts_next_text(&parts);
    struct template template;
    struct error error;
    if (template_parse(&template, text, &error))
        check_pattern(text, &template, &parts);
    template_free(&template);
    parts_free(&parts);
    return 0;
}
