/* The decimal with the fewest digits that reads back as a given floating-point number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* `number` is finite and above 0. With `single`, it is a float's value, and has to read back only as that float. Of
 * several decimals the nearest is taken, and its digits do not end in 0. */
struct decimal shortest_decimal(double number, bool single);
