#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

static size_t edit_distance(const char *a, const char *b)
{
    size_t size = strlen(b), *row = xcalloc(size + 1, sizeof *row);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t changed = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            size_t resized = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = changed < resized ? changed : resized;
        }
    }
    size_t distance = row[size];
    free(row);
    return distance;
}

void nearest_offer(struct nearest *nearest, const char *name)
{
    size_t distance = edit_distance(nearest->wanted, name);
    if (distance <= 2 + strlen(name) / 8 && distance < strlen(name) &&
        (!nearest->best || distance < nearest->distance)) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
