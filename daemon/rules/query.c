#include "rules/query.h"

#include "base/alloc.h"
#include "rules/row_count.h"

static bool at_parameter(const struct lexer *lexer)
{
    struct lexer next = *lexer;
    lexer_advance(&next);
    bool is_name = next.token.kind == TOKEN_WORD || slice_starts(next.token.text, slice_of("`"));
    return lexer_at(lexer, ":") && is_name && next.token.text.data == lexer->rest.data;
}

/* `from` is the start of the text that has yet to be copied to `sql`. */
struct splitter {
    struct query *query;
    struct lexer lexer;
    const char *from;
    struct buf sql;
};

/* Leaves the lexer after the parameter, whose question mark is to come at `at`. */
static struct parameter *take_parameter(struct query *query, struct lexer *lexer, size_t at)
{
    struct parameter *added = APPEND(query->parameters, query->parameter_count);
    struct buf name = {0};
    lexer_advance(lexer);
    lexer_name(lexer, &name);
    *added = (struct parameter){(char *)buf_text(&name), .at = at};
    return added;
}

/* Puts a question mark in place of some text. */
static size_t replace(struct splitter *s, const char *start, size_t size)
{
    buf_add(&s->sql, s->from, (size_t)(start - s->from));
    buf_add_char(&s->sql, '?');
    s->from = start + size;
    return s->sql.size - 1;
}

static void take_count(struct splitter *s)
{
    struct slice text = row_count_skip(&s->lexer);
    size_t first = s->query->parameter_count;
    for (struct lexer inner = lexer_start(text, true); inner.token.kind != TOKEN_END;) {
        if (at_parameter(&inner))
            take_parameter(s->query, &inner, s->sql.size + (size_t)(text.data - s->from))->is_in_count = true;
        else
            lexer_advance(&inner);
    }
    if (first == s->query->parameter_count)
        return;
    s->query->parameters[first].count = xstrndup(text.data, text.size);
    replace(s, text.data, text.size);
}

/* MariaDB has OFFSET n ROWS and FETCH FIRST n ROWS. Those words can also name columns. */
static bool at_counted_rows(struct lexer lexer)
{
    return lexer_accept(&lexer, "OFFSET FIRST NEXT") && row_count_skip(&lexer).size > 0 && lexer_at(&lexer, "ROW ROWS");
}

static void take_next(struct splitter *s, bool has_counts)
{
    const char *start = s->lexer.token.text.data;
    if (at_parameter(&s->lexer)) {
        size_t size = 1 + lexer_start(s->lexer.rest, true).token.text.size;
        take_parameter(s->query, &s->lexer, replace(s, start, size));
    } else if (has_counts && (lexer_at(&s->lexer, "LIMIT") || at_counted_rows(s->lexer))) {
        lexer_advance(&s->lexer);
        take_count(s);
        if (lexer_accept(&s->lexer, ", OFFSET"))
            take_count(s);
    } else {
        bool is_dot = lexer_at(&s->lexer, ".");
        lexer_advance(&s->lexer);
        if (is_dot) /* a column may have any name after its table's */
            lexer_accept(&s->lexer, "LIMIT");
    }
}

static bool at_for_update(struct lexer lexer)
{
    return lexer_accept(&lexer, "FOR") && lexer_at(&lexer, "UPDATE");
}

static bool split(struct query *query, const char *text, bool has_counts, struct error *error)
{
    struct splitter s = {query, lexer_start(slice_of(text), true), .from = text};
    *query = (struct query){0};
    if (!lexer_at(&s.lexer, "SELECT WITH ("))
        return MISCONFIGURED(error, "it must be a SELECT");
    while (s.lexer.token.kind != TOKEN_END && !lexer_at(&s.lexer, "; ?") && !at_for_update(s.lexer))
        take_next(&s, has_counts);
    buf_printf(&s.sql, "%.*s\n", (int)(s.lexer.token.text.data - s.from), s.from); /* which ends a comment */
    query->sql = s.sql.data;
    query->has_subquery = lexer_has_subquery(query->sql);
    if (lexer_at(&s.lexer, "?"))
        return MISCONFIGURED(error, "write a parameter as :name, not as ?");
    if (at_for_update(s.lexer))
        return MISCONFIGURED(error, "stoker's session is read-only: leave out FOR UPDATE");
    for (size_t i = 0; i < query->parameter_count; i++)
        if (!query->parameters[i].name[0])
            return MISCONFIGURED(error, "a parameter has no name: write it as :name");
    if (query->parameter_count > QUERY_MAX_PARAMETERS)
        return MISCONFIGURED(error, "it has over %d parameters", QUERY_MAX_PARAMETERS);
    lexer_accept(&s.lexer, ";");
    return s.lexer.token.kind == TOKEN_END || MISCONFIGURED(error, "it must be one statement");
}

bool query_parse(struct query *query, const char *text, struct error *error)
{
    return split(query, text, false, error);
}

bool query_parse_with_counts(struct query *query, const char *text, struct error *error)
{
    return split(query, text, true, error);
}

void query_free(struct query *query)
{
    for (size_t i = 0; i < query->parameter_count; i++) {
        free(query->parameters[i].name);
        free(query->parameters[i].count);
    }
    free(query->parameters);
    free(query->sql);
    *query = (struct query){0};
}

bool query_may_use(const char *sql, const char *column)
{
    struct lexer lexer = lexer_start(slice_of(sql), true);
    struct buf name = {0};
    bool uses = !slice_is_ascii(slice_of(column));
    while (!uses && lexer.token.kind != TOKEN_END) {
        bool counts = lexer_at(&lexer, "COUNT");
        uses = lexer_at(&lexer, "* NATURAL TABLE");
        if (lexer_name(&lexer, &name))
            uses = uses || slice_is_nocase(buf_slice(&name), column);
        else
            lexer_advance(&lexer);
        if (counts && lexer_accept(&lexer, "("))
            lexer_accept(&lexer, "*");
    }
    buf_free(&name);
    return uses;
}
