#include "cli/adopt/match.h"

#include <ctype.h>

#include "base/alloc.h"
#include "cli/init/secrets.h"
#include "model/tuple.h"
#include "source/literal.h"
#include "source/select.h"

enum { QUERY_MS = 2000, MAX_TEXT = 1024, MAX_HASHED_ROWS = 20000, MAX_DIGITS_OF_ID = 18 };
enum { UUID_BYTES = 16, UUID_DIGITS = 32, UUID_SIZE = 36, SHA1_BYTES = 20 };

/* In order of preference. */
static const char *const FILTERS[] = {
    "",           "|lower", "|urlencode",  "|lower|urlencode", "|hex", "|uuid", "|md5",
    "|lower|md5", "|sha1",  "|lower|sha1", "|replace('-','')"};

bool match_can_spell(char mark, const struct column *column)
{
    bool is_uuid = mark == MARK_UUID || mark == MARK_HEX32;
    if (column->kind == COLUMN_BINARY)
        return is_uuid ? column->width == UUID_BYTES : mark == MARK_HEX40 && column->width == SHA1_BYTES;
    return column->kind == COLUMN_TEXT || (column->kind == COLUMN_INTEGER && mark == MARK_INTEGER) ||
           (column->kind == COLUMN_UUID && is_uuid);
}

/* Appends the column's value that a field stands for. Returns false if there can be none. */
static bool add_value(struct buf *out, char mark, struct slice field, const struct column *column)
{
    bool is_uuid = (mark == MARK_UUID && field.size == UUID_SIZE) || (mark == MARK_HEX32 && field.size == UUID_DIGITS);
    bool has_dashes = column->kind == COLUMN_UUID || column->width == UUID_SIZE ||
                      (mark == MARK_UUID && column->kind == COLUMN_TEXT && column->width != UUID_DIGITS);
    struct buf text = {0}, literal = {0};
    for (size_t i = 0; i < field.size; i++) {
        if (is_uuid && has_dashes && (text.size == 8 || text.size == 13 || text.size == 18 || text.size == 23))
            buf_add_char(&text, '-');
        buf_add(&text, field.data + i, !is_uuid || field.data[i] != '-');
    }
    bool is_valid =
        column->kind == COLUMN_BINARY ? decode_hex(out, buf_slice(&text)) : decode_url(out, buf_slice(&text));
    if (column->kind == COLUMN_INTEGER)
        is_valid = is_valid && field.size <= MAX_DIGITS_OF_ID && shape_span(SHAPE_UNSIGNED, field) == field.size;
    is_valid = is_valid && (is_uuid || column->kind != COLUMN_UUID) && literal_add(&literal, column, buf_slice(out));
    buf_free(&text);
    buf_free(&literal);
    return is_valid;
}

/* Applies one of FILTERS at a time. */
struct speller {
    struct template template;
    struct buf text, scratch;
};

static void speller_use(struct speller *speller, const char *filters)
{
    template_free(&speller->template);
    speller->template = (struct template){0};
    speller->text.size = 0;
    buf_printf(&speller->text, "{column%s}", filters);
    if (!template_parse(&speller->template, buf_text(&speller->text), &(struct error){0}))
        abort();
}

static struct slice spell(struct speller *speller, struct slice value)
{
    speller->text.size = 0;
    field_render(speller->template.fields, value, &speller->scratch, &speller->text);
    return buf_slice(&speller->text);
}

static void speller_free(struct speller *speller)
{
    template_free(&speller->template);
    buf_free(&speller->text);
    buf_free(&speller->scratch);
}

struct lookup {
    struct match *match;
    struct buf *wanted; /* for each sample, a tuple of the unique key's values; empty if it can have no row */
    struct speller digests[2];
};

static bool note_digest(void *context, const struct value *row)
{
    struct lookup *lookup = context;
    const struct match *match = lookup->match;
    const struct value *value = &row[match->unique->at[0]];
    for (size_t way = 0; value->state == VALUE_KNOWN && way < COUNT(lookup->digests); way++) {
        struct slice digest = spell(&lookup->digests[way], value->text);
        for (size_t i = 0; i < match->layout->count; i++)
            if (lookup->wanted[i].size == 0 && slice_equal(match->layout->samples[i].fields[match->fields[0]], digest))
                tuple_add(&lookup->wanted[i], value->text);
    }
    return true;
}

/* No index leads from a digest to its row, so this reads the column of a limited number of rows. */
static bool want_hashed(struct lookup *lookup, struct sql *sql, struct error *error)
{
    const struct match *match = lookup->match;
    bool is_md5 = match->layout->marks[match->fields[0]] == MARK_HEX32;
    struct buf condition = {0};
    speller_use(&lookup->digests[0], is_md5 ? "|md5" : "|sha1");
    speller_use(&lookup->digests[1], match->table->columns[match->unique->at[0]].kind != COLUMN_TEXT ? ""
                                     : is_md5                                                        ? "|lower|md5"
                                                                                                     : "|lower|sha1");
    buf_printf(&condition, "TRUE LIMIT %d", MAX_HASHED_ROWS);
    bool read = select_where(sql, &(struct selection){match->table, match->unique, NULL, note_digest, lookup},
                             buf_slice(&condition), error);
    speller_free(&lookup->digests[0]);
    speller_free(&lookup->digests[1]);
    buf_free(&condition);
    return read;
}

static void want_spelt(const struct match *match, const struct sample *sample, struct buf *wanted)
{
    struct buf value = {0};
    for (size_t i = 0; i < match->unique->count; i++) {
        size_t field = match->fields[i];
        value.size = 0;
        if (!add_value(&value, match->layout->marks[field], sample->fields[field],
                       &match->table->columns[match->unique->at[i]])) {
            wanted->size = 0;
            break;
        }
        tuple_add(wanted, buf_slice(&value));
    }
    buf_free(&value);
}

static bool is_wanted(const struct match *match, struct slice wanted, const struct value *row)
{
    struct slice text;
    for (size_t i = 0; i < match->unique->count; i++) {
        struct slice value = row[match->unique->at[i]].text;
        if (!tuple_next(&wanted, &text) || text.size != value.size)
            return false;
        for (size_t j = 0; j < text.size; j++)
            if (tolower((uint8_t)text.data[j]) != tolower((uint8_t)value.data[j]))
                return false;
    }
    return true;
}

static bool note_row(void *context, const struct value *row)
{
    struct lookup *lookup = context;
    struct match *match = lookup->match;
    for (size_t i = 0; i < match->layout->count; i++) {
        if (match->rows[i].size > 0 || !is_wanted(match, buf_slice(&lookup->wanted[i]), row))
            continue;
        match->found += i < match->layout->own_count;
        for (const struct value *value = row; value < row + match->table->column_count; value++)
            tuple_add(&match->rows[i],
                      value->state == VALUE_KNOWN && value->text.size <= MAX_TEXT ? value->text : slice_of(""));
    }
    return true;
}

/* Columns that may be a field, or be found in a value, and that are cheap to read. */
static bool is_worth_reading(const struct table *table, const struct column *column)
{
    if (column->implicit || secrets_in_column(table, column))
        return false;
    if (column->kind == COLUMN_TEXT)
        return !strstr(column->type, "medium") && !strstr(column->type, "long");
    return column->kind == COLUMN_INTEGER || column->kind == COLUMN_UUID || column->kind == COLUMN_ENUM ||
           match_can_spell(MARK_UUID, column);
}

static bool find_rows(struct lookup *lookup, struct sql *sql, struct error *error)
{
    const struct match *match = lookup->match;
    struct column_list columns = {0};
    struct buf tuples = {0};
    column_list_merge(&columns, match->unique);
    for (unsigned i = 0; i < match->table->column_count; i++)
        if (is_worth_reading(match->table, &match->table->columns[i]))
            column_list_add(&columns, i);
    for (size_t i = 0; i < match->layout->count; i++)
        if (lookup->wanted[i].size > 0)
            tuple_add(&tuples, buf_slice(&lookup->wanted[i]));
    bool read = tuples.size == 0 ||
                select_by_arguments(sql, &(struct selection){match->table, &columns, NULL, note_row, lookup},
                                    match->unique, buf_slice(&tuples), QUERY_MS, error);
    free(columns.at);
    buf_free(&tuples);
    return read;
}

static struct slice text_of(const struct buf *row, size_t column)
{
    struct slice rest = buf_slice(row), text = {"", 0};
    for (size_t i = 0; row->size > 0 && i <= column; i++)
        tuple_next(&rest, &text);
    return text;
}

/* How many of the group's own samples have the field as this column and these filters give it. */
static size_t count_spelt(const struct match *match, size_t field, unsigned column, const char *filters)
{
    struct speller speller = {0};
    size_t count = 0;
    if (match->table->columns[column].kind != COLUMN_TEXT && strstr(filters, "lower"))
        return 0;
    speller_use(&speller, filters);
    for (size_t i = 0; i < match->layout->own_count; i++)
        count += match->rows[i].size > 0 && slice_equal(spell(&speller, text_of(&match->rows[i], column)),
                                                        match->layout->samples[i].fields[field]);
    speller_free(&speller);
    return count;
}

/* A few keys may be older than their rows. */
static bool find_source(const struct match *match, size_t field, unsigned column, struct source *source)
{
    const struct column *definition = &match->table->columns[column];
    size_t most = 0;
    *source = (struct source){.column = definition};
    for (size_t i = 0; i < COUNT(FILTERS); i++) {
        size_t count = count_spelt(match, field, column, FILTERS[i]);
        if (count > most)
            *source = (struct source){definition, .filters = FILTERS[i]};
        else if (count == most && count > 0 && strncmp(FILTERS[i], "|lower", 6) == 0 &&
                 strcmp(FILTERS[i] + 6, source->filters) == 0)
            source->may_be_lowered = match->is_hashed || match->layout->marks[field] == MARK_EMAIL;
        most = count > most ? count : most;
    }
    return most > 0 && most * 10 >= match->found * 9 && !strpbrk(definition->name, "{}|\"");
}

/* A field outside the unique key, as the user's in user:7:post:9, must be what just one other column gives. */
static bool explain_field(struct match *match, size_t field)
{
    for (size_t i = 0; i < match->unique->count; i++)
        if (match->fields[i] == field)
            return find_source(match, field, match->unique->at[i], &match->sources[field]);
    size_t count = 0;
    struct source source;
    for (unsigned i = 0; i < match->table->column_count; i++) {
        if (find_source(match, field, i, &source)) {
            match->sources[field] = source;
            count++;
        }
    }
    return count == 1;
}

bool match_run(struct match *match, struct sql *sql, struct error *error)
{
    const struct key_layout *layout = match->layout;
    struct lookup lookup = {match, .wanted = xcalloc(layout->count, sizeof *lookup.wanted)};
    match->rows = xcalloc(layout->count, sizeof *match->rows);
    for (size_t i = 0; !match->is_hashed && i < layout->count; i++)
        want_spelt(match, &layout->samples[i], &lookup.wanted[i]);
    bool ran = ((!match->is_hashed || want_hashed(&lookup, sql, error)) && find_rows(&lookup, sql, error)) ||
               sql_error_is_from_server(error);
    match->is_spelt = match->found > 0;
    for (size_t i = 0; match->is_spelt && i < layout->field_count; i++)
        match->is_spelt = explain_field(match, i);
    for (size_t i = 0; i < layout->count; i++)
        buf_free(&lookup.wanted[i]);
    free(lookup.wanted);
    return ran;
}

/* Looks only for the start of the text, up to where JSON or HTML might spell it otherwise. */
static bool holds(struct slice haystack, struct slice text)
{
    enum { MIN_SIZE = 3, MAX_SIZE = 100 };
    size_t size = 0;
    while (size < text.size && size < MAX_SIZE &&
           (isalnum((uint8_t)text.data[size]) || slice_has(slice_of(" .,:@_-"), text.data[size])))
        size++;
    size = size >= MIN_SIZE ? size : text.size;
    return size >= MIN_SIZE && memmem(haystack.data, haystack.size, text.data, size);
}

bool match_is_in_value(const struct match *match, size_t sample)
{
    const struct key_layout *layout = match->layout;
    const struct table *table = match->table;
    struct slice value = buf_slice(&layout->samples[sample].value),
                 key = slice_of(layout->samples[sample].example->key);
    const struct buf *row = &match->rows[sample];
    if (row->size == 0 || value.size == 0)
        return false;
    if (match->unique != table->uniques && slice_equal(value, text_of(row, table->uniques->at[0])))
        return true;
    size_t other = sample;
    do
        other = (other + 1) % layout->own_count;
    while (match->rows[other].size == 0);
    for (unsigned i = 0; i < table->column_count; i++) {
        struct slice text = text_of(row, i), others = text_of(&match->rows[other], i);
        if (table->columns[i].kind == COLUMN_TEXT && !column_list_has(match->unique, i) && holds(value, text) &&
            !holds(key, text) && !holds(value, others))
            return true;
    }
    return false;
}

static bool note_highest(void *context, const struct value *row)
{
    struct lookup *lookup = context;
    buf_add_slice(lookup->wanted, row[lookup->match->unique->at[0]].text);
    return true;
}

bool match_has_only_low_ids(const struct match *match, struct sql *sql, bool *only_low_ids, struct error *error)
{
    enum { SHARE = 20, SPARSENESS = 2 };
    const struct key_layout *layout = match->layout;
    const struct column *column = &match->table->columns[match->unique->at[0]];
    uint64_t highest = 0;
    *only_low_ids = false;
    if (layout->field_count > 1 || column->kind != COLUMN_INTEGER || match->is_hashed)
        return true;
    for (size_t i = 0; i < layout->own_count; i++) {
        uint64_t id = strtoull(layout->samples[i].fields->data, NULL, 10);
        highest = id > highest ? id : highest;
    }
    if (highest > layout->own_count * SPARSENESS)
        return true;
    struct buf condition = {0}, last = {0};
    struct lookup lookup = {(struct match *)match, .wanted = &last};
    buf_add_text(&condition, "TRUE ORDER BY ");
    encode_sql_name(&condition, column->name);
    buf_add_text(&condition, " DESC LIMIT 1");
    bool read = select_where(sql, &(struct selection){match->table, match->unique, NULL, note_highest, &lookup},
                             buf_slice(&condition), error);
    *only_low_ids = highest * SHARE < strtoull(buf_text(&last), NULL, 10);
    buf_free(&condition);
    buf_free(&last);
    return read;
}

void match_add_template(const struct match *match, bool lowers, struct buf *out)
{
    for (size_t i = 0; i <= match->layout->field_count; i++) {
        outline_add_literal(out, match->layout->literals[i]);
        if (i < match->layout->field_count)
            buf_printf(out, "{%s%s%s}", match->sources[i].column->name,
                       lowers && match->sources[i].may_be_lowered ? "|lower" : "", match->sources[i].filters);
    }
}

struct pattern *match_pattern(const struct match *match)
{
    struct buf text = {0};
    struct template template = {0};
    char shapes[LAYOUT_MAX_FIELDS + 1] = "";
    match_add_template(match, false, &text);
    bool is_valid = template_parse(&template, buf_text(&text), &(struct error){0});
    for (size_t i = 0; is_valid && i < match->layout->field_count; i++)
        shapes[i] = (char)shape_of(&template.fields[i], match->sources[i].column, false);
    struct pattern *pattern = pattern_new(buf_text(&text), shapes);
    template_free(&template);
    buf_free(&text);
    return pattern;
}

void match_free(struct match *match)
{
    for (size_t i = 0; match->rows && i < match->layout->count; i++)
        buf_free(&match->rows[i]);
    free(match->rows);
}
