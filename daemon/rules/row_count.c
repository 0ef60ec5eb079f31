#include "rules/row_count.h"

enum { MAX_DEPTH = 32 };

struct calculator {
    struct lexer lexer;
    const char *end;              /* of the last token that was taken */
    const struct slice *operands; /* NULL if only the syntax matters */
    unsigned depth;
    bool is_malformed, is_undefined;
};

static struct slice take(struct calculator *c)
{
    struct slice text = c->lexer.token.text;
    c->end = text.data + text.size;
    lexer_advance(&c->lexer);
    return text;
}

static bool accept(struct calculator *c, const char *choices)
{
    return !c->is_malformed && lexer_at(&c->lexer, choices) && take(c).size > 0;
}

static void expect(struct calculator *c, const char *symbol)
{
    c->is_malformed = !accept(c, symbol);
}

static int64_t parse_integer(struct calculator *c, struct slice text)
{
    bool is_negative = slice_starts(text, slice_of("-"));
    int64_t value = 0;
    text = slice_after(text, is_negative);
    c->is_undefined |= !slice_is_digits(text);
    for (size_t i = 0; i < text.size; i++)
        c->is_undefined |=
            __builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, text.data[i] - '0', &value);
    return c->is_undefined ? 0 : is_negative ? -value : value;
}

static int64_t sum(struct calculator *c);

static int64_t extreme(struct calculator *c, bool is_least)
{
    expect(c, "(");
    int64_t value = sum(c);
    while (accept(c, ",")) {
        int64_t other = sum(c);
        value = (other < value) == is_least ? other : value;
    }
    expect(c, ")");
    return value;
}

static int64_t factor(struct calculator *c)
{
    int64_t value = 0;
    bool is_least = lexer_at(&c->lexer, "LEAST");
    c->is_malformed |= ++c->depth > MAX_DEPTH;
    if (accept(c, "-")) {
        bool overflows = __builtin_sub_overflow(0, factor(c), &value);
        c->is_undefined |= overflows;
    } else if (accept(c, "(")) {
        value = sum(c);
        expect(c, ")");
    } else if (accept(c, "LEAST GREATEST")) {
        value = extreme(c, is_least);
    } else if (accept(c, ":")) {
        c->is_malformed = c->lexer.token.kind != TOKEN_WORD || c->lexer.token.text.data != c->end;
        take(c);
        value = c->operands ? parse_integer(c, *c->operands++) : 0;
    } else {
        c->is_malformed |= !slice_is_digits(c->lexer.token.text);
        value = parse_integer(c, take(c));
    }
    c->depth--;
    return value;
}

static int64_t product(struct calculator *c)
{
    int64_t value = factor(c);
    for (char sign; c->lexer.token.kind != TOKEN_END && (sign = c->lexer.token.text.data[0], accept(c, "* DIV %"));) {
        int64_t right = factor(c);
        if (sign == '*')
            c->is_undefined |= __builtin_mul_overflow(value, right, &value);
        else if (right == 0 || (right == -1 && value == INT64_MIN))
            c->is_undefined = true;
        else
            value = sign == '%' ? value % right : value / right;
    }
    return value;
}

static int64_t sum(struct calculator *c)
{
    int64_t value = product(c);
    for (bool adds; (adds = accept(c, "+")) || accept(c, "-");) {
        int64_t right = product(c);
        c->is_undefined |=
            adds ? __builtin_add_overflow(value, right, &value) : __builtin_sub_overflow(value, right, &value);
    }
    return value;
}

struct slice row_count_skip(struct lexer *lexer)
{
    const char *start = lexer->token.text.data;
    struct calculator c = {.lexer = *lexer};
    sum(&c);
    if (c.is_malformed)
        return (struct slice){start, 0};
    *lexer = c.lexer;
    return (struct slice){start, (size_t)(c.end - start)};
}

bool row_count_compute(const char *text, const struct slice *operands, int64_t *count)
{
    struct calculator c = {lexer_start(slice_of(text), true), .operands = operands};
    *count = sum(&c);
    return !c.is_undefined && *count >= 0;
}
