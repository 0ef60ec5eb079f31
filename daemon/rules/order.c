#include "rules/order.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/alloc.h"

static unsigned order_by_sign(int sign)
{
    return sign < 0 ? ORDER_LESS : sign > 0 ? ORDER_GREATER : ORDER_EQUAL;
}

struct decimal {
    int sign;
    struct slice whole, fraction; /* without outer zeros */
};

static struct decimal split_decimal(struct slice text)
{
    size_t minus = slice_span(text, "-");
    text = slice_after(text, minus);
    text = slice_after(text, slice_span(text, "0"));
    struct decimal number = {.whole = {text.data, slice_span(text, "0123456789")}};
    number.fraction = slice_after(text, number.whole.size + (number.whole.size < text.size));
    while (number.fraction.size > 0 && number.fraction.data[number.fraction.size - 1] == '0')
        number.fraction.size--;
    number.sign = number.whole.size + number.fraction.size == 0 ? 0 : minus ? -1 : 1;
    return number;
}

static int compare_bytes(struct slice a, struct slice b)
{
    int sign = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return sign ? sign : (a.size > b.size) - (a.size < b.size);
}

static unsigned order_decimals(struct slice a, struct slice b)
{
    struct decimal x = split_decimal(a), y = split_decimal(b);
    int larger = slice_compare(x.whole, y.whole);
    larger = larger ? larger : compare_bytes(x.fraction, y.fraction);
    return order_by_sign(x.sign != y.sign ? x.sign - y.sign : x.sign * larger);
}

static bool is_kind(const struct operand *operand, enum column_kind first, enum column_kind last)
{
    return operand->column && operand->column->kind >= first && operand->column->kind <= last;
}

bool operand_is_exact(const struct operand *operand)
{
    return operand->column
               ? is_kind(operand, COLUMN_INTEGER, COLUMN_YEAR) || is_kind(operand, COLUMN_DECIMAL, COLUMN_DECIMAL)
               : !operand->is_string;
}

/* The server reads a short whole number in quotes as that number. */
static bool is_quoted_number(const struct operand *operand)
{
    struct slice text = operand->text;
    return operand->is_string && slice_is_digits(text) && text.size <= 15;
}

static double real_of(const struct operand *operand)
{
    char text[100];
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(operand->text));
    return is_kind(operand, COLUMN_FLOAT, COLUMN_FLOAT) ? strtof(text, NULL) : strtod(text, NULL);
}

/* Left to the server: a YEAR against other than four digits (it reads 24 as 2024), and FLOAT(m,d), which it rounds. */
static unsigned order_numbers(const struct operand *a, const struct operand *b)
{
    if (a->column && a->column->kind == COLUMN_YEAR &&
        (b->text.size != 4 || slice_span(b->text, "12") == 0 || slice_span(b->text, "0123456789") != 4))
        return ORDER_UNKNOWN;
    if (operand_is_exact(a) &&
        (operand_is_exact(b) || (is_kind(a, COLUMN_INTEGER, COLUMN_INTEGER) && is_quoted_number(b))))
        return b->column && b->column->kind == COLUMN_YEAR ? ORDER_UNKNOWN : order_decimals(a->text, b->text);
    if (!is_kind(a, COLUMN_FLOAT, COLUMN_DOUBLE) || a->column->width || b->column || b->is_string || b->text.size > 15)
        return ORDER_UNKNOWN;
    return order_by_sign((real_of(a) > real_of(b)) - (real_of(a) < real_of(b)));
}

/* Completes a date, or a date and a time, to microseconds. Fails on anything else, or a day that does not exist. */
static bool complete_time(struct slice text, char full[27])
{
    struct tm time = {0};
    char again[20];
    if (text.size != 10 && (text.size < 19 || text.size == 20 || text.size > 26))
        return false;
    memcpy(strcpy(full, "0000-00-00 00:00:00.000000"), text.data, text.size);
    if (strptime(full, "%Y-%m-%d %H:%M:%S.", &time) != full + 20 || slice_span(slice_of(full + 20), "0123456789") != 6)
        return false;
    timegm(&time);
    return strftime(again, sizeof again, "%Y-%m-%d %H:%M:%S", &time) == 19 && memcmp(again, full, 19) == 0;
}

/* The server may cut a constant to the column's precision. */
static unsigned order_times(const struct operand *a, const struct operand *b)
{
    char x[27], y[27];
    if (!(b->is_string ? b->text.size <= a->text.size : is_kind(b, a->column->kind, a->column->kind)) ||
        !complete_time(a->text, x) || !complete_time(b->text, y))
        return ORDER_UNKNOWN;
    return order_by_sign(strcmp(x, y));
}

bool text_is_plain(struct slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    return text.size == 0 || text.data[text.size - 1] != ' ';
}

/* In these collations, and in no language's own, ASCII characters are equal only to themselves or their other case. */
static bool folds_only_case(const char *collation, bool *folds)
{
    static const char *const ends[] = {"bin",          "0900_bin",   "nopad_bin",  "0900_as_cs",     "general_cs",
                                       "general_ci",   "unicode_ci", "0900_ai_ci", "unicode_520_ci", "0900_as_ci",
                                       "uca1400_ai_ci"};
    bool western = strncmp(collation, "utf8", 4) == 0 || strncmp(collation, "latin1_", 7) == 0 ||
                   strncmp(collation, "ascii_", 6) == 0;
    *folds = strstr(collation, "_ci");
    for (size_t i = 0; western && i < COUNT(ends); i++)
        if (strcmp(strchr(collation, '_') + 1, ends[i]) == 0)
            return true;
    return strcmp(collation, "latin1_swedish_ci") == 0;
}

static unsigned order_texts(const struct operand *a, const struct operand *b)
{
    const char *collation = a->column->collation;
    const char *other = is_kind(b, COLUMN_TEXT, COLUMN_TEXT) ? b->column->collation : NULL;
    bool folds, same_kind = other && strcmp(other, collation) == 0;
    if (!(b->is_string || (same_kind && a->column->kind == COLUMN_TEXT)))
        return ORDER_UNKNOWN;
    if (slice_equal(a->text, b->text))
        return ORDER_EQUAL;
    if (!text_is_plain(a->text) || !text_is_plain(b->text) || !folds_only_case(collation, &folds))
        return ORDER_UNKNOWN;
    bool equal = folds && a->text.size == b->text.size && strncasecmp(a->text.data, b->text.data, a->text.size) == 0;
    return equal ? ORDER_EQUAL : ORDER_LESS | ORDER_GREATER;
}

bool order_normalize(const struct column *column, struct slice text, struct buf *out)
{
    bool folds = false;
    if (column->kind == COLUMN_TEXT && !(text_is_plain(text) && folds_only_case(column->collation, &folds)))
        return false;
    for (size_t i = 0; i < text.size; i++)
        buf_add_char(out, (char)(folds ? tolower(text.data[i]) : text.data[i]));
    return true;
}

unsigned order_of(const struct operand *a, const struct operand *b)
{
    if (!a->column && b->column) {
        unsigned swapped = order_of(b, a);
        return (swapped & ORDER_EQUAL) | (swapped & ORDER_LESS ? ORDER_GREATER : 0) |
               (swapped & ORDER_GREATER ? ORDER_LESS : 0);
    }
    if (!a->column || is_kind(a, COLUMN_INTEGER, COLUMN_DECIMAL))
        return order_numbers(a, b);
    if (is_kind(a, COLUMN_DATE, COLUMN_DATE) || is_kind(a, COLUMN_DATETIME, COLUMN_TIMESTAMP))
        return order_times(a, b);
    if (is_kind(a, COLUMN_BINARY, COLUMN_BINARY) && b->is_string)
        return order_by_sign(compare_bytes(a->text, b->text));
    return a->column->collation ? order_texts(a, b) : ORDER_UNKNOWN;
}
