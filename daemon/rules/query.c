#include "rules/query.h"

#include "base/alloc.h"
#include "sql/lexer.h"

static bool at_parameter(const struct lexer *lexer)
{
    struct lexer next = *lexer;
    lexer_advance(&next);
    return lexer_at(lexer, ":") && next.token.kind == TOKEN_WORD && next.token.text.data == lexer->rest.data;
}

/* Copies the text up to the parameter, and returns what follows it. */
static const char *take_parameter(struct query *query, struct lexer *lexer, const char *from, struct buf *sql)
{
    struct buf name = {0};
    buf_add(sql, from, (size_t)(lexer->token.text.data - from));
    lexer_advance(lexer);
    buf_add_slice(&name, lexer->token.text);
    *APPEND(query->parameters, query->parameter_count) = (struct parameter){(char *)buf_text(&name), sql->size};
    buf_add_char(sql, '?');
    return lexer->rest.data;
}

bool query_parse(struct query *query, const char *text, struct error *error)
{
    struct lexer lexer = lexer_start(slice_of(text), true);
    struct buf sql = {0};
    *query = (struct query){0};
    if (!lexer_at(&lexer, "SELECT WITH ("))
        return MISCONFIGURED(error, "it must be a SELECT");
    for (; lexer.token.kind != TOKEN_END && !lexer_at(&lexer, "; ?"); lexer_advance(&lexer))
        if (at_parameter(&lexer))
            text = take_parameter(query, &lexer, text, &sql);
    buf_printf(&sql, "%.*s\n", (int)(lexer.token.text.data - text), text); /* which ends a comment */
    query->sql = sql.data;
    if (lexer_at(&lexer, "?"))
        return MISCONFIGURED(error, "write a parameter as :name, not as ?");
    if (query->parameter_count > QUERY_MAX_PARAMETERS)
        return MISCONFIGURED(error, "it has over %d parameters", QUERY_MAX_PARAMETERS);
    lexer_accept(&lexer, ";");
    return lexer.token.kind == TOKEN_END || MISCONFIGURED(error, "it must be one statement");
}

void query_free(struct query *query)
{
    for (size_t i = 0; i < query->parameter_count; i++)
        free(query->parameters[i].name);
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
