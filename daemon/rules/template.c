#include "rules/template.h"

#include <ctype.h>

#include "base/alloc.h"

#define DIGEST_ADVICE "a text in quotes is hashed: end it with '|md5} or '|sha1}, as in {'{id}:{lang}:'|md5}"

/* Takes the text up to the next '|' off `*rest`, without blanks around it. In a filter, quotes hide a '|'. */
static struct slice take_part(struct slice *rest, bool has_quotes)
{
    struct slice part = {rest->data, 0};
    for (char quote = 0; part.size < rest->size && (quote || part.data[part.size] != '|'); part.size++) {
        char byte = part.data[part.size];
        if (byte == quote)
            quote = 0;
        else if (has_quotes && !quote && (byte == '\'' || byte == '"'))
            quote = byte;
    }
    *rest = slice_after(*rest, part.size + (part.size < rest->size));
    return slice_trim(part, " ");
}

static bool parse_field(struct field *field, struct slice inside, struct error *error)
{
    struct slice column = take_part(&inside, false);
    field->column = xstrndup(column.data, column.size);
    if (field->column[0] == '\'' && strchr(field->column, '{'))
        return MISCONFIGURED(error, DIGEST_ADVICE);
    if (column.size == 0 || strpbrk(field->column, "{\""))
        return MISCONFIGURED(error, "a field names no column: write {column}, or {{ and }} for literal braces");
    while (inside.size > 0) {
        if (field->filter_count == FIELD_MAX_FILTERS)
            return MISCONFIGURED(error, "a field takes at most %d filters", FIELD_MAX_FILTERS);
        struct filter *filter = &field->filters[field->filter_count++];
        if (!filter_parse(filter, take_part(&inside, true), error))
            return false;
        if (filter->kind == FILTER_UUID && field->filter_count > 1)
            return MISCONFIGURED(error, "uuid reads the column itself, also a binary one: make it the first filter");
    }
    return true;
}

/* The new field follows the literal text that has been read. NULL if there is no room. */
static struct field *add_field(struct template *template, struct error *error)
{
    if (template->field_count == TEMPLATE_MAX_FIELDS) {
        error_set(error, ERROR_CONFIG, "a template takes at most %d fields", TEMPLATE_MAX_FIELDS);
        return NULL;
    }
    struct field *field = APPEND(template->fields, template->field_count);
    field->before = template->after;
    template->after = (struct buf){0};
    return field;
}

/*
 * If `text` starts with the end of a digest, as in '|md5}, reads its filter and returns its size; else returns 0. An
 * even number of braces is literal text.
 */
static size_t read_digest_end(const char *text, struct filter *filter)
{
    if (text[0] != '\'' || text[1 + strspn(text + 1, " ")] != '|')
        return 0;
    size_t size = strcspn(text, "}");
    struct slice rest = {text, size};
    take_part(&rest, false);
    bool is_end = filter_parse(filter, take_part(&rest, false), &(struct error){0}) && filter_is_digest(filter) &&
                  rest.size == 0 && strspn(text + size, "}") % 2 == 1;
    return is_end ? size + 1 : 0;
}

static void digest_free(struct digest *digest)
{
    if (digest)
        template_free(&digest->text);
    free(digest);
}

/* Takes the digest over. One that has no field is literal text. */
static bool add_digest(struct template *template, struct digest *digest, struct error *error)
{
    size_t first = template->field_count, count = digest->text.field_count;
    struct field *field;
    if (count == 0)
        filter_apply(&digest->filter, buf_slice(&digest->text.after), &template->after);
    for (size_t i = 0; i < count && (field = add_field(template, error)); i++) {
        const struct field *inner = &digest->text.fields[i];
        *field = (struct field){field->before, xstrdup(inner->column), .filter_count = inner->filter_count,
                                .is_hashed = true};
        memcpy(field->filters, inner->filters, sizeof field->filters);
    }
    if (template->field_count > first)
        template->fields[first].digest = digest;
    else
        digest_free(digest);
    return template->field_count == first + count;
}

/* Takes a literal character or a field off `*text`. */
static bool parse_piece(struct template *template, const char **text, struct error *error)
{
    const char *at = *text;
    bool brace = *at == '{' || *at == '}';
    if (!brace || at[1] == *at) {
        buf_add_char(&template->after, *at);
        *text += brace ? 2 : 1;
        return true;
    }
    const char *end = *at == '{' ? strchr(at, '}') : NULL;
    if (!end)
        return MISCONFIGURED(error, "a '%c' has no partner: write {column}, or {{ and }} for literal braces", *at);
    struct field *field = add_field(template, error);
    *text = end + 1;
    return field && parse_field(field, (struct slice){at + 1, (size_t)(end - at - 1)}, error);
}

/* `*text` starts with {' */
static bool parse_digest(struct template *template, const char **text, struct error *error)
{
    struct digest *digest = xcalloc(1, sizeof *digest);
    size_t end_size = 0;
    bool valid = true;
    for (*text += 2; valid && !(end_size = read_digest_end(*text, &digest->filter));)
        valid = !**text || (**text == '}' && (*text)[1] != '}') ? MISCONFIGURED(error, DIGEST_ADVICE)
                                                                : parse_piece(&digest->text, text, error);
    *text += end_size;
    if (valid)
        return add_digest(template, digest, error);
    digest_free(digest);
    return false;
}

bool template_parse(struct template *template, const char *text, struct error *error)
{
    *template = (struct template){0};
    while (*text)
        if (!(text[0] == '{' && text[1] == '\'' ? parse_digest : parse_piece)(template, &text, error))
            return false;
    return true;
}

void template_free(struct template *template)
{
    for (size_t i = 0; i < template->field_count; i++) {
        buf_free(&template->fields[i].before);
        free(template->fields[i].column);
        digest_free(template->fields[i].digest);
    }
    free(template->fields);
    buf_free(&template->after);
    *template = (struct template){0};
}

int template_find_field(const struct template *template, const char *name)
{
    for (size_t i = 0; i < template->field_count; i++)
        if (strcasecmp(template->fields[i].column, name) == 0)
            return (int)i;
    return -1;
}

uint64_t template_hashed_fields(const struct template *template)
{
    uint64_t fields = 0;
    for (size_t i = 0; i < template->field_count; i++)
        fields |= (uint64_t) template->fields[i].is_hashed << i;
    return fields;
}

struct slice template_literal(const struct template *template, size_t index)
{
    return buf_slice(index < template->field_count ? &template->fields[index].before : &template->after);
}

/* Filters what `out` has from `start` on. */
static void filter_in_place(const struct filter *filter, size_t start, struct buf *scratch, struct buf *out)
{
    buf_reset(scratch);
    filter_apply(filter, slice_after(buf_slice(out), start), scratch);
    out->size = start;
    buf_add_slice(out, buf_slice(scratch));
}

void field_render(const struct field *field, struct slice text, struct buf *scratch, struct buf *out)
{
    size_t start = out->size;
    if (field->filter_count == 0)
        buf_add_slice(out, text);
    else
        filter_apply(field->filters, text, out);
    for (size_t i = 1; i < field->filter_count; i++)
        filter_in_place(&field->filters[i], start, scratch, out);
}

static void digest_render(const struct digest *digest, const unsigned *columns, const struct value *values,
                          struct buf *scratch, struct buf *out)
{
    size_t start = out->size;
    template_render(&digest->text, columns, values, scratch, out);
    filter_in_place(&digest->filter, start, scratch, out);
}

enum value_state template_render(const struct template *template, const unsigned *columns, const struct value *values,
                                 struct buf *scratch, struct buf *out)
{
    enum value_state state = VALUE_KNOWN;
    for (size_t i = 0; i < template->field_count; i++) {
        const struct value *value = &values[columns[i]];
        if (value->state == VALUE_NULL)
            return VALUE_NULL;
        buf_add_slice(out, buf_slice(&template->fields[i].before));
        if (value->state != VALUE_KNOWN)
            state = VALUE_UNKNOWN;
        else if (!template->fields[i].is_hashed)
            field_render(&template->fields[i], value->text, scratch, out);
        else if (template->fields[i].digest)
            digest_render(template->fields[i].digest, columns + i, values, scratch, out);
    }
    buf_add_slice(out, buf_slice(&template->after));
    return state;
}

bool field_reverse(const struct field *field, const struct column *column, struct buf *text)
{
    bool valid = !field->is_hashed;
    for (size_t i = field->filter_count; valid && i-- > 0;) {
        struct buf plain = {0};
        valid = filter_reverse(&field->filters[i], column, buf_slice(text), &plain);
        buf_free(text);
        *text = plain;
    }
    return valid;
}

bool field_is_reversible(const struct field *field)
{
    for (size_t i = 0; i < field->filter_count; i++)
        if (filter_is_digest(&field->filters[i]) || filter_rewrites(&field->filters[i]))
            return false;
    return !field->is_hashed;
}

/* |lower does not count after a digest, |hex, or a replace that looks for a letter: those have told the cases apart. */
bool field_folds_case(const struct field *field)
{
    for (const struct filter *filter = field->filters; filter < field->filters + field->filter_count; filter++) {
        if (filter->kind == FILTER_LOWER)
            return true;
        if (filter_is_digest(filter) || filter->kind == FILTER_HEX)
            return false;
        for (const char *byte = filter->from; *byte; byte++)
            if (isalpha((uint8_t)*byte) || !isascii(*byte))
                return false;
    }
    return false;
}

bool field_escape_for_url(struct field *field)
{
    bool is_escaped = field->is_hashed;
    for (const struct filter *filter = field->filters; filter < field->filters + field->filter_count; filter++)
        is_escaped =
            is_escaped || !(filter->kind == FILTER_LOWER || filter->kind == FILTER_UUID || filter_rewrites(filter));
    if (!is_escaped && field->filter_count == FIELD_MAX_FILTERS)
        return false;
    if (!is_escaped)
        field->filters[field->filter_count++] = (struct filter){.kind = FILTER_URLENCODE};
    return true;
}

struct slice template_prefix(const struct template *template)
{
    return template_literal(template, 0);
}

bool template_may_meet(const struct template *a, const struct template *b)
{
    struct slice a_start = template_prefix(a), b_start = template_prefix(b);
    struct slice a_end = buf_slice(&a->after), b_end = buf_slice(&b->after);
    return (slice_starts(a_start, b_start) || slice_starts(b_start, a_start)) &&
           (slice_ends(a_end, b_end) || slice_ends(b_end, a_end));
}
