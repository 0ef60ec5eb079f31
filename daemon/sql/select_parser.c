/* The SELECT parser's errors, tokens and names. */
#include "sql/select_parser.h"

#include <stdio.h>

enum { QUOTED_CHARACTERS = 30 };

/* The reserved words that can follow an expression or a table, or start a clause. Any other may pass for a name. */
static const char RESERVED[] =
    "ALL AND AS ASC BETWEEN BY CASE COLLATE CROSS DESC DISTINCT DIV ELSE EXCEPT FETCH FOR "
    "FORCE FROM GROUP HAVING IGNORE IN INNER INTERSECT INTO IS JOIN LEFT LIKE LIMIT LOCK MOD "
    "NATURAL NOT ON OR ORDER OUTER PARTITION PROCEDURE REGEXP RIGHT RLIKE SELECT SEPARATOR "
    "STRAIGHT_JOIN TABLE THEN UNION USE USING VALUES WHEN WHERE WITH XOR";

static bool starts_character(char byte)
{
    return ((uint8_t)byte & 0xc0) != 0x80;
}

void parser_fail_at(struct parser *parser, const char *place, const char *problem)
{
    if (parser->has_failed)
        return;
    unsigned line = 1;
    for (const char *at = parser->sql; at < place; at++)
        line += *at == '\n';
    int size = 0;
    for (int count = 0; (uint8_t)place[size] >= ' ' && count < QUOTED_CHARACTERS;)
        count += starts_character(place[++size]);
    if (*place)
        error_set(parser->error, ERROR_CONFIG, "%s near \"%.*s\" on line %u of the SELECT", problem, size, place, line);
    else
        error_set(parser->error, ERROR_CONFIG, "%s at the end of the SELECT", problem);
    parser->has_failed = true;
    parser->lexer = lexer_start(slice_after(parser->lexer.rest, parser->lexer.rest.size), true);
}

void parser_fail_expecting(struct parser *parser, const char *expected)
{
    char problem[100];
    snprintf(problem, sizeof problem, "expected %s", expected);
    parser_fail_at(parser, parser_here(parser), problem);
}

void parser_enter(struct parser *parser)
{
    if (++parser->nesting > SELECT_MAX_DEPTH)
        parser_fail_at(parser, parser_here(parser), "too many levels of nesting");
}

void parser_leave(struct parser *parser)
{
    parser->nesting--;
}

const char *parser_here(const struct parser *parser)
{
    return parser->lexer.token.text.data;
}

struct slice parser_text_from(const struct parser *parser, const char *start)
{
    return (struct slice){start, parser->has_failed ? 0 : (size_t)(parser->taken_to - start)};
}

bool parser_at(const struct parser *parser, const char *choices)
{
    return lexer_at(&parser->lexer, choices);
}

bool parser_at_pair(const struct parser *parser, const char *choices, const char *next_choices)
{
    return lexer_at_pair(&parser->lexer, choices, next_choices);
}

void parser_take(struct parser *parser, size_t size)
{
    struct lexer *lexer = &parser->lexer;
    if (lexer->in_version_comment) {
        parser_fail_at(parser, parser_here(parser), "a version comment, which only some servers run, holds the text");
        return;
    }
    const char *end = lexer->rest.data + lexer->rest.size;
    parser->taken_to = parser_here(parser) + size;
    lexer->rest = (struct slice){parser->taken_to, (size_t)(end - parser->taken_to)};
    lexer_advance(lexer);
}

void parser_advance(struct parser *parser)
{
    parser_take(parser, parser->lexer.token.text.size);
}

bool parser_accept(struct parser *parser, const char *choices)
{
    if (!parser_at(parser, choices))
        return false;
    parser_advance(parser);
    return true;
}

bool parser_accept_pair(struct parser *parser, const char *choices, const char *next_choices)
{
    return parser_at_pair(parser, choices, next_choices) && parser_accept(parser, choices) &&
           parser_accept(parser, next_choices);
}

void parser_expect(struct parser *parser, const char *choices)
{
    if (parser_accept(parser, choices))
        return;
    char first[40];
    snprintf(first, sizeof first, "\"%.*s\"", (int)strcspn(choices, " "), choices);
    parser_fail_expecting(parser, first);
}

void parser_skip_clause(struct parser *parser)
{
    for (size_t depth = 0; depth > 0 || !parser_at(parser, ", )"); parser_advance(parser)) {
        if (parser->lexer.token.kind == TOKEN_END || parser_at(parser, ": @ ? ; SELECT TABLE")) {
            parser_fail_expecting(parser, "\")\"");
            return;
        }
        depth = depth + parser_at(parser, "(") - parser_at(parser, ")");
    }
}

bool token_is_string(struct token token)
{
    return token.kind == TOKEN_STRING || (token.kind == TOKEN_NAME && token.text.data[0] == '"');
}

bool parser_at_string(const struct parser *parser)
{
    return token_is_string(parser->lexer.token);
}

bool parser_at_name(const struct parser *parser)
{
    return *parser_here(parser) == '`' || (parser->lexer.token.kind == TOKEN_WORD && !parser_at(parser, RESERVED));
}

bool parser_at_subquery(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    size_t open = 0;
    while (lexer_accept(&ahead, "("))
        open++;
    if (open == 0 || !lexer_at(&ahead, "SELECT WITH TABLE VALUES"))
        return false;
    /* Each of the inner opening brackets must close before something that continues or ends a query. */
    for (size_t depth = open; open > 1 && ahead.token.kind != TOKEN_END;) {
        depth = depth + lexer_at(&ahead, "(") - lexer_at(&ahead, ")");
        lexer_advance(&ahead);
        if (depth < open && !lexer_at(&ahead, ") UNION INTERSECT EXCEPT ORDER LIMIT OFFSET FETCH"))
            return false;
        open = depth < open ? depth : open;
    }
    return true;
}

/* Takes a word or anything in quotes as a name. */
static const char *take_name(struct parser *parser)
{
    struct lexer copy = parser->lexer;
    struct buf name = {0};
    if (copy.token.kind == TOKEN_STRING)
        copy.token.kind = TOKEN_NAME;
    lexer_name(&copy, &name);
    const char *kept = arena_text(parser->arena, buf_slice(&name));
    buf_free(&name);
    parser_advance(parser);
    return kept;
}

const char *parse_name(struct parser *parser)
{
    bool follows_dot = parser->taken_to > parser->sql && parser->taken_to[-1] == '.';
    if (!parser_at_name(parser) && !(follows_dot && parser->lexer.token.kind == TOKEN_WORD))
        parser_fail_expecting(parser, "a name");
    return take_name(parser);
}

struct name_list parse_names(struct parser *parser)
{
    struct name_list names = {0};
    parser_expect(parser, "(");
    do
        *PUSH(parser, names.items, names.count) = parse_name(parser);
    while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return names;
}

/* WINDOW and OFFSET are reserved on some servers only, so they are aliases unless a clause's next token follows. */
static bool at_late_keyword(const struct parser *parser)
{
    struct parser ahead = *parser;
    return lexer_accept(&ahead.lexer, "WINDOW OFFSET") && (parser_at_name(&ahead) || parser_at(&ahead, ": ("));
}

const char *parse_alias(struct parser *parser)
{
    bool has_as = parser_accept(parser, "AS");
    if (parser_at_string(parser))
        return take_name(parser);
    return has_as || (parser_at_name(parser) && !at_late_keyword(parser)) ? parse_name(parser) : NULL;
}
