#include "config/quantity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    double factor;
};

static const struct unit NO_UNITS[] = {{"", 1}, {0}};
static const struct unit DURATIONS[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}, {0}};
static const struct unit SIZES[] = {{"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},
                                    {"KiB", 0x1p10}, {"M", 0x1p20},  {"MB", 0x1p20},  {"MiB", 0x1p20},
                                    {"G", 0x1p30},   {"GB", 0x1p30}, {"GiB", 0x1p30}, {0}};

double quantity_parse(const char *text, enum quantity type)
{
    const struct unit *unit = type == QUANTITY_DURATION ? DURATIONS : type == QUANTITY_SIZE ? SIZES : NO_UNITS;
    char *rest;
    double number = strtod(text, &rest);
    if (rest == text || (type == QUANTITY_NUMBER && number != floor(number)))
        return NAN;
    for (rest += strspn(rest, " "); unit->name; unit++)
        if (strcasecmp(rest, unit->name) == 0)
            return number < 0 ? floor(number * unit->factor) : ceil(number * unit->factor - 1e-6);
    return NAN;
}
