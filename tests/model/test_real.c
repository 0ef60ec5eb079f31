#include <float.h>
#include <math.h>

#include "base/fixture.h"
#include "model/real.h"

static void numbers_are_laid_out_as_the_server_does(void **state)
{
    static const struct example {
        double number;
        const char *text;
    } doubles[] = {
        {0, "0"},
        {-0.0, "-0"},
        {100, "100"},
        {-19.99, "-19.99"},
        {0.001, "0.001"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e14, "100000000000000"},
        {1e15, "1e15"},
        {1e-15, "0.000000000000001"},
        {1e-16, "1e-16"},
        {1.5e-20, "1.5e-20"},
        {1e23, "1e23"},
        {0x1p-44, "0.00000000000005684341886080802"}, /* nearer to ...801, which reads back as its neighbour */
        {DBL_MAX, "1.7976931348623157e308"},
        {DBL_MIN, "2.2250738585072014e-308"},
        {DBL_TRUE_MIN, "5e-324"},
    };
    static const struct example floats[] = {
        {0.1F, "0.1"},
        {1.0F / 3, "0.33333334"},
        {16777216, "16777216"},
        {FLT_MAX, "3.4028235e38"},
        {FLT_MIN, "1.1754944e-38"},
        {FLT_TRUE_MIN, "1e-45"},
    };
    (void)state;
    struct buf out = {0};
    for (size_t i = 0; i < COUNT(doubles); i++) {
        assert_true(real_add_double(&out, doubles[i].number));
        assert_drained(&out, doubles[i].text);
    }
    for (size_t i = 0; i < COUNT(floats); i++) {
        assert_true(real_add_float(&out, (float)floats[i].number));
        assert_drained(&out, floats[i].text);
    }
}

static void infinities_and_nans_are_refused(void **state)
{
    (void)state;
    struct buf out = {0};
    assert_false(real_add_double(&out, NAN));
    assert_false(real_add_double(&out, -INFINITY));
    assert_false(real_add_float(&out, INFINITY));
    assert_drained(&out, "");
}

static bool reads_as(const char *text, double number, bool single)
{
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == number;
}

static int significant_digits(const char *text)
{
    int count = 0, seen = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        seen += *text != '.';
        count = *text > '0' ? seen : count;
    }
    return count;
}

/* With a digit fewer, neither the decimal below the number nor the one above may read back. With as many
 * digits, none that reads back may be nearer. */
static void assert_shortest(double number, bool single)
{
    struct buf out = {0};
    assert_true(single ? real_add_float(&out, (float)number) : real_add_double(&out, number));
    if (!reads_as(buf_text(&out), number, single))
        fail_msg("%s is not %a", buf_text(&out), number);
    int fewer = significant_digits(buf_text(&out)) - 1;
    char exact[64], shorter[64], nearest[64];
    snprintf(exact, sizeof exact, "%.40e", fabs(number));
    long exponent = strtol(strchr(exact, 'e') + 1, NULL, 10) - fewer + 1;
    snprintf(nearest, sizeof nearest, "%.*e", fewer, number);
    if (fewer >= 0 && reads_as(nearest, number, single) && strtold(nearest, NULL) != strtold(buf_text(&out), NULL))
        fail_msg("%s is nearer than %s", nearest, buf_text(&out));
    exact[1] = exact[0];
    exact[fewer + 1] = '\0';
    for (unsigned up = 0; fewer > 0 && up < 2; up++) {
        snprintf(shorter, sizeof shorter, "%llue%ld", strtoull(exact + 1, NULL, 10) + up, exponent);
        if (reads_as(shorter, fabs(number), single))
            fail_msg("%s is shorter than %s", shorter, buf_text(&out));
    }
    buf_free(&out);
}

static void random_numbers_are_shortest_and_read_back(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (unsigned i = 0; i < 5000; i++) {
        union {
            uint64_t bits;
            double wide;
            float narrow;
        } any = {random_bits(&random)};
        double price = (double)(any.bits >> (10 + i % 50)) / pow(10, i % 7);
        assert_shortest(isfinite(any.wide) ? any.wide : 1, false);
        assert_shortest(isfinite(any.narrow) ? any.narrow : 1, true);
        assert_shortest(price, false);
        assert_shortest((float)price, true);
    }
}

static void powers_of_two_are_shortest_and_read_back(void **state)
{
    (void)state;
    for (int power = -1074; power <= 1023; power++)
        assert_shortest(ldexp(1, power), false);
    for (int power = -149; power <= 127; power++)
        assert_shortest(ldexp(1, power), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_laid_out_as_the_server_does),
        cmocka_unit_test(infinities_and_nans_are_refused),
        cmocka_unit_test(random_numbers_are_shortest_and_read_back),
        cmocka_unit_test(powers_of_two_are_shortest_and_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
