/* A part of a condition yields the set of SQL's three truth values that the server might give for it. */
#include "rules/condition.h"

#include "base/per_row.h"
#include "rules/order.h"

enum { MAY_BE_FALSE = 1, MAY_BE_NULL = 2, MAY_BE_TRUE = 4, MAY_BE_ANY = 7 };

struct judge {
    const struct condition *condition;
    const struct value *row;
};

struct term {
    enum value_state state;
    struct operand operand;
    char digits[MAX_DIGITS + 2]; /* of a remainder */
};

static void evaluate(const struct judge *judge, unsigned index, struct term *term);

static bool read_magnitude(const struct term *term, uint64_t *magnitude, bool *negative)
{
    struct slice text = term->operand.text;
    *negative = text.size > 0 && text.data[0] == '-';
    *magnitude = 0;
    for (size_t i = *negative; i < text.size; i++)
        if (text.data[i] == '.' || __builtin_mul_overflow(*magnitude, 10, magnitude) ||
            __builtin_add_overflow(*magnitude, text.data[i] - '0', magnitude))
            return false;
    return term->state == VALUE_KNOWN && operand_is_exact(&term->operand);
}

static void divide(const struct judge *judge, const struct node *node, struct term *term)
{
    struct term left, right;
    uint64_t dividend, divisor;
    bool negative;
    evaluate(judge, node->left, &left);
    evaluate(judge, node->right, &right);
    if (left.state == VALUE_NULL || right.state == VALUE_NULL) {
        term->state = VALUE_NULL;
    } else if (read_magnitude(&right, &divisor, &negative) && read_magnitude(&left, &dividend, &negative)) {
        term->digits[0] = '-';
        char *end = put_digits(term->digits + negative, divisor ? dividend % divisor : 0);
        term->state = divisor ? VALUE_KNOWN : VALUE_NULL;
        term->operand.text = (struct slice){term->digits, (size_t)(end - term->digits)};
    }
}

static void evaluate(const struct judge *judge, unsigned index, struct term *term)
{
    const struct node *node = &judge->condition->nodes[index];
    *term = (struct term){VALUE_UNKNOWN, .operand = {.text = {"", 0}}};
    if (node->kind == NODE_COLUMN) {
        const struct value *value = &judge->row[node->column];
        term->state = value->state;
        term->operand.column = &judge->condition->table->columns[node->column];
        if (value->state == VALUE_KNOWN && value->text.size > 0)
            term->operand.text = value->text;
    } else if (node->kind == NODE_NUMBER || node->kind == NODE_STRING) {
        term->state = VALUE_KNOWN;
        term->operand = (struct operand){slice_of(node->text), .is_string = node->kind == NODE_STRING};
    } else if (node->kind == NODE_NULL) {
        term->state = VALUE_NULL;
    } else if (node->kind == NODE_MODULO) {
        divide(judge, node, term);
    }
}

static unsigned compare(const struct term *left, unsigned orders, const struct term *right)
{
    if (left->state == VALUE_NULL || right->state == VALUE_NULL)
        return MAY_BE_NULL;
    unsigned found = left->state == VALUE_KNOWN && right->state == VALUE_KNOWN
                         ? order_of(&left->operand, &right->operand)
                         : ORDER_UNKNOWN;
    if (found == ORDER_UNKNOWN)
        return MAY_BE_ANY;
    return (found & orders ? MAY_BE_TRUE : 0) | (found & ~orders ? MAY_BE_FALSE : 0);
}

/* A zero date IS NULL in some clauses, and not in others. */
static unsigned test_null(const struct term *term)
{
    const struct column *column = term->operand.column;
    bool is_zero_date = column && column->kind >= COLUMN_DATE && column->kind <= COLUMN_TIMESTAMP &&
                        slice_starts(term->operand.text, slice_of("0000-00-00"));
    if (term->state == VALUE_UNKNOWN || is_zero_date)
        return MAY_BE_TRUE | MAY_BE_FALSE;
    return term->state == VALUE_NULL ? MAY_BE_TRUE : MAY_BE_FALSE;
}

/* With false below NULL below true, AND is the lesser and OR the greater. */
static unsigned combine(enum node_kind kind, unsigned left, unsigned right)
{
    unsigned result = 0;
    for (unsigned a = MAY_BE_FALSE; a <= MAY_BE_TRUE; a *= 2)
        for (unsigned b = MAY_BE_FALSE; b <= MAY_BE_TRUE; b *= 2)
            if (left & a && right & b)
                result |= (a < b) == (kind == NODE_AND) ? a : b;
    return result;
}

static unsigned truth_of(const struct judge *judge, unsigned index)
{
    const struct node *node = &judge->condition->nodes[index];
    struct term left, right = {VALUE_KNOWN, .operand = {.text = {"0", 1}}};
    if (node->kind == NODE_AND || node->kind == NODE_OR)
        return combine(node->kind, truth_of(judge, node->left), truth_of(judge, node->right));
    if (node->kind == NODE_NOT) {
        unsigned inner = truth_of(judge, node->left);
        return (inner & MAY_BE_NULL) | (inner & MAY_BE_TRUE ? MAY_BE_FALSE : 0) |
               (inner & MAY_BE_FALSE ? MAY_BE_TRUE : 0);
    }
    evaluate(judge, node->kind >= NODE_COMPARISON ? node->left : index, &left);
    if (node->kind == NODE_IS_NULL)
        return test_null(&left);
    if (node->kind != NODE_COMPARISON)
        return compare(&left, ORDER_LESS | ORDER_GREATER, &right);
    evaluate(judge, node->right, &right);
    return compare(&left, node->orders, &right);
}

OUT_OF_LINE enum judgement condition_judge(const struct condition *condition, const struct value *row)
{
    if (!condition)
        return MATCH_YES;
    unsigned truth = truth_of(&(struct judge){condition, row}, (unsigned)condition->node_count - 1);
    return truth == MAY_BE_TRUE ? MATCH_YES : truth & MAY_BE_TRUE ? MATCH_UNSURE : MATCH_NO;
}

static bool is_sure(const struct judge *judge, unsigned index)
{
    const struct node *node = &judge->condition->nodes[index];
    if (node->kind == NODE_NOT)
        return is_sure(judge, node->left);
    if (node->kind == NODE_AND || node->kind == NODE_OR)
        return is_sure(judge, node->left) && is_sure(judge, node->right);
    return __builtin_popcount(truth_of(judge, index)) == 1;
}

bool condition_is_sure(const struct condition *condition, const struct value *row)
{
    return is_sure(&(struct judge){condition, row}, (unsigned)condition->node_count - 1);
}
