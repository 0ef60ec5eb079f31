/*
 * This is Raffaello Giulietti's Schubfach method. All values that lie between the midpoints to a number's two
 * neighbours read back as that number. Scaled by the right power of ten, that interval holds at least one integer and
 * at most one multiple of ten. The answer is that multiple if there is one, and otherwise the nearest integer.
 *
 * Positions are counted in quarters, so that the midpoints are integers too. The C library can do the same only by
 * printing and parsing one precision after another, which takes thirty times as long.
 */
#include "model/shortest.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <openssl/bn.h>
#include <pthread.h>
#include <stdlib.h>

enum { MIN_POWER = -292, MAX_POWER = 324 };

/* A power of ten, rounded up to its leading 128 bits. */
struct power {
    uint64_t high, low;
    int log2; /* rounded down */
};

static struct power powers[MAX_POWER - MIN_POWER + 1];

static struct power leading_bits(const BIGNUM *numerator, const BIGNUM *denominator, int log2, BN_CTX *context)
{
    uint64_t words[2];
    BIGNUM *quotient = BN_new(), *divisor = BN_new();
    if (!quotient || !divisor || !BN_lshift(quotient, numerator, 127 - (log2 < 0 ? log2 : 0)) ||
        !BN_lshift(divisor, denominator, log2 > 0 ? log2 : 0) || !BN_sub_word(quotient, 1) ||
        !BN_div(quotient, NULL, quotient, divisor, context) || !BN_add_word(quotient, 1) ||
        BN_bn2binpad(quotient, (uint8_t *)words, sizeof words) < 0)
        abort();
    BN_free(quotient);
    BN_free(divisor);
    return (struct power){be64toh(words[0]), be64toh(words[1]), log2};
}

static void compute_powers(void)
{
    BN_CTX *context = BN_CTX_new();
    BIGNUM *exact = BN_dup(BN_value_one());
    for (int i = 0; i <= MAX_POWER; i++) {
        if (!context || !exact || (i > 0 && !BN_mul_word(exact, 10)))
            abort();
        powers[i - MIN_POWER] = leading_bits(exact, BN_value_one(), BN_num_bits(exact) - 1, context);
        if (i > 0 && -i >= MIN_POWER)
            powers[-i - MIN_POWER] = leading_bits(BN_value_one(), exact, -BN_num_bits(exact), context);
    }
    BN_free(exact);
    BN_CTX_free(context);
}

static const struct power *power_of_ten(int exponent)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_powers);
    return &powers[exponent - MIN_POWER];
}

/* The upper 64 bits of a product. */
static uint64_t multiply_high(uint64_t a, uint64_t b)
{
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
    return a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
}

/* quarters * 2^exponent * power. An inexact result is made odd, so it compares with even numbers as the exact one. */
static uint64_t scale(uint64_t quarters, int exponent, const struct power *power)
{
    uint64_t factor = quarters << (exponent + power->log2 + 1);
    uint64_t carried = multiply_high(power->low, factor), fraction = power->high * factor + carried;
    return (multiply_high(power->high, factor) + (fraction < carried)) | (fraction > 1);
}

/* The integer from `lowest` to `highest` that is a multiple of ten, or else the nearest to `exact`, even in a tie. */
static uint64_t choose(uint64_t lowest, uint64_t exact, uint64_t highest)
{
    uint64_t below = exact / 4, tens = below / 10 * 10;
    if (tens > 0 && (tens * 4 >= lowest || (tens + 10) * 4 <= highest))
        return tens * 4 >= lowest ? tens : tens + 10;
    bool above_is_nearer = exact % 4 + below % 2 > 2;
    return below + (below * 4 < lowest || (above_is_nearer && (below + 1) * 4 <= highest));
}

struct decimal shortest_decimal(double number, bool single)
{
    enum { LOG10_OF_2 = 1262611, LOG10_OF_3_QUARTERS = -524031, FRACTION_BITS = 22 }; /* in fixed point */
    int bits = single ? FLT_MANT_DIG : DBL_MANT_DIG, min_exponent = single ? FLT_MIN_EXP : DBL_MIN_EXP, top;
    uint64_t significand = (uint64_t)(frexp(number, &top) * (double)(1ULL << bits));
    /* Below a power of two, the numbers lie twice as close. */
    bool is_lopsided = significand == 1ULL << (bits - 1) && top > min_exponent;
    int exponent = (top > min_exponent ? top : min_exponent) - bits;
    significand >>= exponent + bits - top;

    int log10 = (exponent * LOG10_OF_2 + (is_lopsided ? LOG10_OF_3_QUARTERS : 0)) >> FRACTION_BITS;
    const struct power *power = power_of_ten(-log10);
    uint64_t quarters = significand * 4, is_odd = significand % 2; /* a midpoint reads back as the even neighbour */
    struct decimal decimal = {choose(scale(quarters - 2 + is_lopsided, exponent, power) + is_odd,
                                     scale(quarters, exponent, power), scale(quarters + 2, exponent, power) - is_odd),
                              log10};
    for (; decimal.digits % 10000 == 0; decimal.exponent += 4)
        decimal.digits /= 10000;
    for (; decimal.digits % 10 == 0; decimal.exponent++)
        decimal.digits /= 10;
    return decimal;
}
