#include "rules/derive/computed.h"

#include "base/alloc.h"
#include "rules/derive/types.h"
#include "sql/lexer.h"

bool expr_is(const struct expr *expr, const char *names)
{
    bool is_named = expr->kind == EXPR_EQUAL || expr->kind == EXPR_OTHER || expr->kind == EXPR_FUNCTION;
    return is_named && expr->name && word_is_one_of(slice_of(expr->name), names);
}

static bool is_number(const struct expr *expr)
{
    if (expr_is(expr, "-") && expr->operands.count == 1)
        expr = expr->operands.items[0];
    return expr->kind == EXPR_CONSTANT && strspn(expr->text.data, "0123456789.") >= expr->text.size;
}

/* A filter can judge no other escape than a doubled backslash. */
static bool is_plain_constant(const struct expr *expr)
{
    return is_number(expr) || (expr->kind == EXPR_CONSTANT &&
                               ((expr->constant == CONSTANT_STRING && !lexer_has_special_escape(expr->text)) ||
                                slice_is_nocase(expr->text, "TRUE") || slice_is_nocase(expr->text, "FALSE")));
}

struct term *computed_constant(struct arena *arena, const struct expr *expr)
{
    if (expr->kind == EXPR_CONSTANT && expr->constant == CONSTANT_NULL)
        return term_null(arena);
    bool is_integer = is_number(expr) && !slice_has(expr->text, '.') && expr->text.size < 19;
    return is_plain_constant(expr) ? term_constant(arena, expr->text, is_integer ? &TYPE_INTEGER : NULL) : NULL;
}

enum yield {
    YIELDS_UNKNOWN, /* so it serves only inside another call */
    YIELDS_INTEGER,
    YIELDS_ARITHMETIC, /* an integer, if its operands are */
    YIELDS_DATE,
    YIELDS_NEW_TEXT,
    YIELDS_OPERAND_TEXT, /* in the collation of its operands */
};

static const struct {
    const char *names;
    enum yield yield;
    enum date_part part;
} CALLS[] = {
    {"DATE", YIELDS_DATE, DATE_PART_DATE},
    {"YEAR", YIELDS_INTEGER, DATE_PART_YEAR},
    {"MONTH", YIELDS_INTEGER, DATE_PART_MONTH},
    {"LAST_DAY", YIELDS_DATE, DATE_PART_NONE},
    {"DAY DAYOFMONTH DAYOFWEEK DAYOFYEAR WEEKDAY WEEK WEEKOFYEAR YEARWEEK QUARTER HOUR MINUTE TO_DAYS EXTRACT LENGTH "
     "OCTET_LENGTH CHAR_LENGTH CRC32",
     YIELDS_INTEGER, DATE_PART_NONE},
    {"+ - * DIV % MOD ABS COALESCE IFNULL", YIELDS_ARITHMETIC, DATE_PART_NONE},
    {"DATE_FORMAT MD5 SHA1 SHA SHA2 HEX BIN_TO_UUID INET_NTOA JSON_UNQUOTE ->>", YIELDS_NEW_TEXT, DATE_PART_NONE},
    {"LOWER LCASE UPPER UCASE TRIM LTRIM RTRIM LEFT RIGHT SUBSTRING SUBSTR MID SUBSTRING_INDEX REPLACE REVERSE CONCAT",
     YIELDS_OPERAND_TEXT, DATE_PART_NONE},
    {"FROM_UNIXTIME CONVERT_TZ DATE_ADD DATE_SUB INTERVAL JSON_EXTRACT", YIELDS_UNKNOWN, DATE_PART_NONE},
};

static const struct column *type_of_text(struct terms operands)
{
    const struct column *text = NULL;
    for (size_t i = 0; i < operands.count; i++) {
        const struct term *operand = operands.at[i];
        if (term_is_constant(operand))
            continue;
        if (!operand->type || operand->type->kind == COLUMN_BINARY || operand->type->kind == COLUMN_JSON)
            return NULL;
        if (text && type_is_text(operand->type) && type_likeness(text, operand->type) < LIKENESS_COLLATED)
            return NULL;
        text = type_is_text(operand->type) ? operand->type : text;
    }
    return text ? text : &TYPE_TEXT;
}

static const struct column *type_of_call(enum yield yield, struct terms operands)
{
    for (size_t i = 0; yield == YIELDS_ARITHMETIC && i < operands.count; i++)
        if (!operands.at[i]->type || operands.at[i]->type->kind != COLUMN_INTEGER)
            return NULL;
    if (yield == YIELDS_INTEGER || yield == YIELDS_ARITHMETIC)
        return &TYPE_INTEGER;
    if (yield == YIELDS_OPERAND_TEXT)
        return type_of_text(operands);
    return yield == YIELDS_DATE ? &TYPE_DATE : yield == YIELDS_NEW_TEXT ? &TYPE_TEXT : NULL;
}

/* Keeps the text around the operands, as in TRIM(LEADING 'x' FROM name). */
static struct term *copy_call(struct arena *arena, const struct expr *expr, struct terms operands)
{
    const char **pieces = arena_alloc(arena, operands.count + 1, sizeof *pieces), *from = expr->text.data;
    for (size_t i = 0; i <= operands.count; i++) {
        struct slice next =
            i < operands.count ? expr->operands.items[i]->text : slice_after(expr->text, expr->text.size);
        if (next.data < from)
            return NULL;
        pieces[i] = arena_text(arena, (struct slice){from, (size_t)(next.data - from)});
        from = next.data + next.size;
    }
    return ARENA_NEW(arena, struct term, TERM_EXPRESSION, .operands = operands, .pieces = pieces);
}

static const char *spaced(struct arena *arena, const char *name)
{
    struct buf text = {0};
    buf_printf(&text, " %s ", name);
    const char *copy = arena_text(arena, buf_slice(&text));
    buf_free(&text);
    return copy;
}

static struct term *write_call(struct arena *arena, const struct expr *expr, struct terms operands)
{
    if (expr_is(expr, "->>")) /* which takes only a column */
        return operands.count == 2 ? term_compose(arena, "JSON_UNQUOTE(JSON_EXTRACT(", ", ", "))", operands) : NULL;
    if (expr->kind == EXPR_FUNCTION || expr_is(expr, "INTERVAL"))
        return copy_call(arena, expr, operands);
    return operands.count == 2 ? term_compose(arena, "(", spaced(arena, expr->name), ")", operands) : NULL;
}

/* A view's DATE(at) comes back from the server as CAST(at AS DATE). */
static bool is_cast_to_date(const struct expr *expr)
{
    static const char END[] = " AS DATE)";
    size_t size = sizeof END - 1;
    return expr_is(expr, "CAST") && expr->text.size > size &&
           slice_is_nocase(slice_after(expr->text, expr->text.size - size), END);
}

/*
 * Whoever reads an expression takes it to be NULL if an outer join has left out its row. COALESCE is not, so it counts
 * only where the row is sure to be there.
 */
static bool can_take(const struct expr *call, const struct term *operand)
{
    if (!operand || (operand->kind != TERM_EXPRESSION && !type_can_be_parameter(operand->type)))
        return false;
    return !expr_is(call, "COALESCE IFNULL") || term_is_constant(operand) || term_has_row(operand);
}

struct term *computed_call(struct arena *arena, const struct expr *expr, struct terms operands)
{
    size_t call = 0;
    while (call < COUNT(CALLS) && !expr_is(expr, CALLS[call].names) && !is_cast_to_date(expr))
        call++;
    for (size_t i = 0; i < operands.count; i++)
        if (!can_take(expr, operands.at[i]))
            return NULL;
    struct term *term = call < COUNT(CALLS) && operands.count > 0 ? write_call(arena, expr, operands) : NULL;
    if (term) {
        term->is_call = true;
        term->type = type_of_call(CALLS[call].yield, operands);
        term->part = operands.at[0]->type && type_is_date(operands.at[0]->type) ? CALLS[call].part : DATE_PART_NONE;
    }
    return term;
}

static bool is_comparison(const struct expr *expr)
{
    return expr_is(expr, "= <> < <= > >=") && expr->operands.count == 2;
}

static bool tests_null(const struct expr *expr)
{
    return (expr->kind == EXPR_OTHER && strcmp(expr->name, "IS NULL") == 0) ||
           (expr_is(expr, "ISNULL") && expr->operands.count == 1);
}

static bool is_connective(const struct expr *expr)
{
    return expr->kind == EXPR_AND || expr->kind == EXPR_OR || expr->kind == EXPR_NOT;
}

bool computed_is_filter(const struct expr *expr)
{
    struct expr_list operands = expr->operands;
    if (expr->kind == EXPR_COLUMN)
        return true;
    if (!is_connective(expr) && !is_comparison(expr) && !tests_null(expr) && !expr_is(expr, "BETWEEN") &&
        (expr->kind != EXPR_IN || expr->select))
        return false;
    size_t column = is_comparison(expr) && operands.items[1]->kind == EXPR_COLUMN;
    for (size_t i = 0; i < operands.count; i++)
        if (is_connective(expr) ? !computed_is_filter(operands.items[i])
            : i == column       ? operands.items[i]->kind != EXPR_COLUMN
                                : !is_plain_constant(operands.items[i]))
            return false;
    return true;
}

bool computed_filter_rejects_null(const struct expr *expr)
{
    return expr->kind == EXPR_NOT ? !is_connective(expr->operands.items[0]) : !is_connective(expr) && !tests_null(expr);
}

static struct term *compose_list(struct arena *arena, const char *keyword, const char *separator, const char *close,
                                 struct terms operands)
{
    struct term *term = term_compose(arena, "", separator, close, operands);
    if (term)
        term->pieces[1] = keyword;
    return term;
}

struct term *computed_filter(struct arena *arena, const struct expr *expr,
                             struct term *(*column_term)(const struct expr *column, void *context), void *context)
{
    if (expr->kind == EXPR_COLUMN)
        return column_term(expr, context);
    if (is_plain_constant(expr))
        return computed_constant(arena, expr);
    struct terms operands = {0};
    for (size_t i = 0; i < expr->operands.count; i++)
        ARENA_ADD(arena, operands, computed_filter(arena, expr->operands.items[i], column_term, context));
    if (expr->kind == EXPR_NOT)
        return term_compose(arena, "NOT (", "", ")", operands);
    if (is_connective(expr))
        return term_compose(arena, "(", expr->kind == EXPR_AND ? " AND " : " OR ", ")", operands);
    if (expr->kind == EXPR_IN)
        return compose_list(arena, " IN (", ", ", ")", operands);
    if (expr_is(expr, "BETWEEN"))
        return compose_list(arena, " BETWEEN ", " AND ", "", operands);
    return term_compose(arena, "", spaced(arena, expr->name), tests_null(expr) ? " IS NULL" : "", operands);
}
