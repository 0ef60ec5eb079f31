#include "model/real.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

static struct decimal round_to(double number, int precision)
{
    char text[40], *at = text;
    snprintf(text, sizeof text, "%.*e", precision - 1, number);
    struct decimal decimal = {0};
    for (; *at != 'e'; at++)
        if (*at != '.')
            decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    decimal.exponent = (int)strtol(at + 1, NULL, 10) - (precision - 1);
    return decimal;
}

static bool reads_back(struct decimal decimal, double number, bool single)
{
    char text[40];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == number;
}

/* Prices and the like: a few decimals, so that the division below is exact to the last bit. */
static bool find_short(double number, bool single, struct decimal *decimal)
{
    double scaled = round(number * 1e4), back = scaled / 1e4;
    if (scaled >= (single ? 1e6 : 1e15) || (single ? (float)back : back) != number)
        return false;
    *decimal = (struct decimal){(uint64_t)scaled, -4};
    return true;
}

static struct decimal shortest(double number, bool single)
{
    struct decimal decimal;
    if (find_short(number, single, &decimal))
        return decimal;
    bool subnormal = number < (single ? FLT_MIN : DBL_MIN);
    for (int precision = subnormal ? 1 : single ? FLT_DIG : DBL_DIG;; precision++) {
        decimal = round_to(number, precision);
        if (reads_back(decimal, number, single))
            return decimal;
        /* Just above a power of two the gaps are twice as wide, so the farther neighbour may do. */
        decimal.digits++;
        if (reads_back(decimal, number, single))
            return decimal;
    }
}

static void add_zeros(struct buf *out, int count)
{
    while (count-- > 0)
        buf_add_char(out, '0');
}

static void add_digits(struct buf *out, struct slice digits, int point)
{
    int count = (int)digits.size;
    if (point < -14 || (point > 15 && count <= point)) {
        buf_printf(out, "%c%s%.*se%d", digits.data[0], count > 1 ? "." : "", count - 1, digits.data + 1, point - 1);
    } else if (point <= 0) {
        buf_add_text(out, "0.");
        add_zeros(out, -point);
        buf_add_slice(out, digits);
    } else if (point >= count) {
        buf_add_slice(out, digits);
        add_zeros(out, point - count);
    } else {
        buf_add(out, digits.data, (size_t)point);
        buf_add_char(out, '.');
        buf_add_slice(out, slice_after(digits, (size_t)point));
    }
}

static bool add_real(struct buf *out, double number, bool single)
{
    if (!isfinite(number))
        return false;
    if (signbit(number))
        buf_add_char(out, '-');
    if (number == 0) {
        buf_add_char(out, '0');
        return true;
    }
    struct decimal decimal = shortest(fabs(number), single);
    for (; decimal.digits % 10 == 0; decimal.exponent++)
        decimal.digits /= 10;
    char text[24];
    int count = snprintf(text, sizeof text, "%" PRIu64, decimal.digits);
    add_digits(out, (struct slice){text, (size_t)count}, count + decimal.exponent);
    return true;
}

bool real_add_double(struct buf *out, double number)
{
    return add_real(out, number, false);
}

bool real_add_float(struct buf *out, float number)
{
    return add_real(out, number, true);
}
