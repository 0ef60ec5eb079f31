/* The expressions that need no precedence: literals, names, variables, CASE, and anything in brackets. */
#include <ctype.h>

#include "sql/select_parser.h"

static const char DIGITS[] = "0123456789";

/* Any other word before a string is a column, and the string is its alias. */
static const char INTRODUCERS[] =
    "_armscii8 _ascii _big5 _binary _cp1250 _cp1251 _cp1256 _cp1257 _cp850 _cp852 _cp866 _cp932 _dec8 _eucjpms _euckr "
    "_gb18030 _gb2312 _gbk _geostd8 _greek _hebrew _hp8 _keybcs2 _koi8r _koi8u _latin1 _latin2 _latin5 _latin7 _macce "
    "_macroman _sjis _swe7 _tis620 _ucs2 _ujis _utf16 _utf16le _utf32 _utf8 _utf8mb3 _utf8mb4";

static const char BARE_FUNCTIONS[] = "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER LOCALTIME "
                                     "LOCALTIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP";

/* The size of the number at `token`, or 0. A word such as 2fa is a name. */
static size_t number_size(struct token token)
{
    const char *text = token.text.data;
    if (text[0] == '0' && (text[1] == 'x' || text[1] == 'b')) {
        size_t digits = strspn(text + 2, text[1] == 'x' ? "0123456789abcdefABCDEF" : "01");
        return digits > 0 && digits + 2 == token.text.size ? token.text.size : 0;
    }
    size_t whole = strspn(text, DIGITS), size = whole;
    if (text[size] == '.' && (whole > 0 || isdigit((uint8_t)text[1])))
        size += 1 + strspn(text + size + 1, DIGITS);
    if (size > 0 && (text[size] == 'e' || text[size] == 'E')) {
        size_t exponent = size + 1 + (text[size + 1] == '+' || text[size + 1] == '-');
        if (isdigit((uint8_t)text[exponent]))
            size = exponent + strspn(text + exponent, DIGITS);
    }
    return size > whole || whole == token.text.size ? size : 0;
}

/* Whether a word here gives the string after it a type, as in DATE '2020-01-01' and x'1F'. */
static bool at_string_prefix(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    if (lexer_at(&ahead, "N X B"))
        return *ahead.rest.data == '\'';
    return lexer_accept(&ahead, "DATE TIME TIMESTAMP") && token_is_string(ahead.token);
}

static struct expr *new_constant(struct parser *parser, enum constant_kind kind)
{
    struct expr *constant = expr_new(parser, EXPR_CONSTANT, NULL);
    constant->constant = kind;
    return constant;
}

/* Returns NULL if there is no literal here. */
static struct expr *parse_literal(struct parser *parser)
{
    if (parser_accept(parser, "NULL"))
        return new_constant(parser, CONSTANT_NULL);
    if (parser_accept(parser, "TRUE FALSE"))
        return new_constant(parser, CONSTANT_OTHER);
    bool is_introduced = parser_accept(parser, INTRODUCERS);
    size_t size = number_size(parser->lexer.token);
    if (size > 0) {
        bool is_integer = !is_introduced && strspn(parser_here(parser), DIGITS) == size;
        parser_take(parser, size);
        return new_constant(parser, is_integer ? CONSTANT_INTEGER : CONSTANT_OTHER);
    }
    bool is_typed = at_string_prefix(parser);
    if (is_typed)
        parser_advance(parser);
    size_t strings = 0;
    for (; parser_at_string(parser) && !(is_typed && strings > 0); strings++)
        parser_advance(parser);
    if (is_introduced && strings == 0)
        parser_fail_expecting(parser, "a string");
    if (strings == 0)
        return NULL;
    return new_constant(parser, strings == 1 && !is_introduced && !is_typed ? CONSTANT_STRING : CONSTANT_OTHER);
}

/* A copy of the current word, which it takes. */
static const char *take_word(struct parser *parser)
{
    const char *word = arena_text(parser->arena, parser->lexer.token.text);
    parser_advance(parser);
    return word;
}

static struct expr *parse_parameter(struct parser *parser)
{
    if (parser->lexer.token.kind != TOKEN_WORD || parser_here(parser) != parser->taken_to)
        parser_fail_expecting(parser, "a parameter's name");
    return expr_new(parser, EXPR_PARAMETER, take_word(parser));
}

static struct expr *parse_variable(struct parser *parser, const char *start)
{
    parser_accept(parser, "@");
    do {
        if (parser->lexer.token.kind == TOKEN_END || parser->lexer.token.kind == TOKEN_SYMBOL)
            parser_fail_expecting(parser, "a variable's name");
        parser_advance(parser);
    } while (parser_accept(parser, "."));
    struct expr *variable = expr_finish(parser, expr_new(parser, EXPR_VARIABLE, NULL), start);
    if (!parser_accept_pair(parser, ":", "="))
        return variable;
    struct expr *assignment = expr_new(parser, EXPR_OTHER, ":=");
    expr_list_add(parser, &assignment->operands, variable);
    expr_list_add(parser, &assignment->operands, parse_expr(parser));
    return assignment;
}

static struct expr *parse_case(struct parser *parser)
{
    struct expr *expr = expr_new(parser, EXPR_OTHER, "CASE");
    if (!parser_at(parser, "WHEN"))
        expr_list_add(parser, &expr->operands, parse_expr(parser));
    do {
        parser_expect(parser, "WHEN");
        expr_list_add(parser, &expr->operands, parse_expr(parser));
        parser_expect(parser, "THEN");
        expr_list_add(parser, &expr->operands, parse_expr(parser));
    } while (parser_at(parser, "WHEN"));
    if (parser_accept(parser, "ELSE"))
        expr_list_add(parser, &expr->operands, parse_expr(parser));
    parser_expect(parser, "END");
    return expr;
}

static struct expr *parse_with_subquery(struct parser *parser, enum expr_kind kind)
{
    struct expr *expr = expr_new(parser, kind, NULL);
    expr->select = parse_subquery(parser);
    return expr;
}

static struct expr *parse_row(struct parser *parser)
{
    struct expr *row = expr_new(parser, EXPR_ROW, NULL);
    parser_expect(parser, "(");
    parse_exprs(parser, &row->operands);
    parser_expect(parser, ")");
    return row;
}

static const char *upper_case(struct parser *parser, const char *name)
{
    char *upper = arena_alloc(parser->arena, 1, strlen(name) + 1);
    for (size_t i = 0; name[i]; i++)
        upper[i] = (char)toupper((uint8_t)name[i]);
    return upper;
}

/* A column, a star, or a call of a function. */
static struct expr *parse_named(struct parser *parser)
{
    bool is_bare_function = parser_at(parser, BARE_FUNCTIONS) && *parser->lexer.rest.data != '.';
    bool is_match = parser_at(parser, "MATCH") && *parser->lexer.rest.data != '.';
    struct expr *expr = expr_new(parser, EXPR_COLUMN, parser_at_name(parser) ? parse_name(parser) : take_word(parser));
    while (expr->name && !expr->database && parser_accept(parser, ".")) {
        expr->database = expr->table;
        expr->table = expr->name;
        expr->name = parser_accept(parser, "*") ? NULL : parse_name(parser);
    }
    if (!expr->name) {
        expr->kind = EXPR_STAR;
    } else if (!expr->database && (is_bare_function || is_match || parser_at(parser, "("))) {
        *expr = (struct expr){.kind = EXPR_FUNCTION,
                              .database = expr->table,
                              .name = expr->table ? expr->name : upper_case(parser, expr->name)};
        if (is_match || parser_at(parser, "("))
            parse_call(parser, expr);
    }
    return expr;
}

static struct expr *parse_unbracketed(struct parser *parser, const char *start)
{
    struct expr *literal = parse_literal(parser);
    if (literal)
        return literal;
    if (parser_accept(parser, ":"))
        return parse_parameter(parser);
    if (parser_accept(parser, "@"))
        return parse_variable(parser, start);
    if (parser_accept(parser, "CASE"))
        return parse_case(parser);
    if (parser_accept(parser, "EXISTS"))
        return parse_with_subquery(parser, EXPR_EXISTS);
    if (parser_at_pair(parser, "ROW", "(") && parser_accept(parser, "ROW"))
        return parse_row(parser);
    bool is_qualifier = parser->lexer.token.kind == TOKEN_WORD && *parser->lexer.rest.data == '.';
    if (parser_at_name(parser) || is_qualifier || parser_at_pair(parser, "LEFT RIGHT MOD", "("))
        return parse_named(parser);
    parser_fail_expecting(parser, "an expression");
    return new_constant(parser, CONSTANT_NULL);
}

struct expr *parse_operand(struct parser *parser)
{
    const char *start = parser_here(parser);
    if (!parser_at(parser, "("))
        return expr_finish(parser, parse_unbracketed(parser, start), start);
    if (parser_at_subquery(parser))
        return expr_finish(parser, parse_with_subquery(parser, EXPR_SUBQUERY), start);
    struct expr *row = parse_row(parser);
    return row->operands.count == 1 ? row->operands.items[0] : expr_finish(parser, row, start);
}
