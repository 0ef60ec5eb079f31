#include "rules/derive/reader.h"

#include <stdarg.h>
#include <stdio.h>

#include "rules/derive/types.h"

enum { MAX_RELATIONS = 500, MAX_OUTPUTS = 4096 };

void reader_fail(struct reader *reader, const char *format, ...)
{
    char text[sizeof reader->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!reader->failed)
        error_set(reader->error, ERROR_CONFIG, "%s", text);
    reader->failed = true;
}

struct relation *reader_add_relation(struct reader *reader)
{
    struct relation *relation =
        ARENA_NEW(reader->arena, struct relation, (unsigned)reader->relations.count, .level = reader->level);
    ARENA_ADD(reader->arena, reader->relations, relation);
    if (reader->relations.count > MAX_RELATIONS)
        reader_fail(reader, "it has over %d tables and subqueries, counting each use of a view or WITH", MAX_RELATIONS);
    return relation;
}

struct term *reader_add_output(struct reader *reader, struct result *result, const char *name)
{
    struct relation *relation = result->relation;
    struct term *output = ARENA_NEW(reader->arena, struct term, TERM_OUTPUT, .relation = relation,
                                    .index = (unsigned)relation->columns.count);
    ARENA_ADD(reader->arena, relation->columns, output);
    ARENA_ADD(reader->arena, result->names, (struct name){.column = name, .source = output, .value = output});
    if (relation->columns.count > MAX_OUTPUTS)
        reader_fail(reader, "it selects over %d columns", MAX_OUTPUTS);
    return output;
}

void reader_use(struct reader *reader, struct term *term)
{
    ARENA_ADD(reader->arena, *reader->uses, term);
}

void reader_use_all(struct reader *reader, const struct relation *relation)
{
    for (size_t i = 0; i < relation->columns.count; i++)
        reader_use(reader, relation->columns.at[i]);
}

void reader_mark_nullable(struct reader *reader, struct range range)
{
    for (unsigned id = range.first; id < range.end; id++)
        reader->relations.at[id]->is_nullable = true;
}

struct term *reader_field(struct reader *reader, const char *name)
{
    for (unsigned i = 0; i < reader->derivation->field_count; i++)
        if (strcasecmp(reader->derivation->fields[i].name, name) == 0)
            return ARENA_NEW(reader->arena, struct term, TERM_FIELD, .index = i);
    reader_fail(reader, "the key has no field {%s} for :%s", name, name);
    return NULL;
}

bool reader_is_collated(const struct reader *reader, size_t field, const struct column *type)
{
    return reader->request->is_run_by_application && !reader->fields[field].is_folded && type && type_is_text(type) &&
           !type_has_binary_collation(type);
}

bool reader_is_zoned(const struct reader *reader, const struct term *term)
{
    return reader->request->is_run_by_application && term && term->type && term->type->kind == COLUMN_TIMESTAMP;
}

/* An equality tells more than a range. Then the type that holds most wins: `id = :x OR slug = :x` takes text. */
static unsigned weigh(const struct column *type, bool is_equality)
{
    unsigned breadth = type->kind == COLUMN_TEXT && type->collation ? 4 + type_collation_rank(type) / 2
                       : type_is_text(type)                         ? 3
                                                                    : 1U + !type->is_unsigned;
    return 10 * is_equality + breadth;
}

void reader_note_comparison(struct reader *reader, const struct term *a, const struct term *b, bool is_equality)
{
    if (!a || !b)
        return;
    const struct term *field = a->kind == TERM_FIELD ? a : b, *other = field == a ? b : a;
    if (field->kind != TERM_FIELD || !other->type || term_is_constant(other))
        return;
    struct field_use *use = &reader->fields[field->index];
    unsigned weight = weigh(other->type, is_equality);
    use->is_equated = use->is_equated || is_equality;
    if (weight > use->weight) {
        use->type = other->type;
        use->weight = weight;
    }
}

const struct formula *reader_equal(struct reader *reader, struct term *a, struct term *b)
{
    reader_note_comparison(reader, a, b, true);
    if (reader_is_zoned(reader, a) != reader_is_zoned(reader, b)) {
        reader->derivation->lacks_time_zone = true;
        a = b = NULL;
    }
    return ARENA_NEW(reader->arena, struct formula, FORMULA_EQUAL, a, .right = b);
}
