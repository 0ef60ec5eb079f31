#include "model/gtid.h"

#include <endian.h>

#include "base/alloc.h"
#include "base/search.h"

struct gtid_range gtid_of_mariadb(uint32_t domain, uint32_t server_id, uint64_t sequence)
{
    struct gtid_range range = {.last = sequence, .server_id = server_id};
    memcpy(range.origin.id, &(uint32_t){htobe32(domain)}, 4);
    return range;
}

void gtid_set_free(struct gtid_set *set)
{
    free(set->ranges);
    set->ranges = NULL;
    set->count = 0;
}

void gtid_set_copy(struct gtid_set *to, const struct gtid_set *from)
{
    if (to->count != from->count)
        to->ranges = xrealloc(to->ranges, from->count * sizeof *from->ranges);
    to->count = from->count;
    to->mariadb = from->mariadb;
    if (from->count)
        memcpy(to->ranges, from->ranges, from->count * sizeof *from->ranges);
}

static int compare_origins(const struct gtid_range *a, const struct gtid_range *b)
{
    return memcmp(&a->origin, &b->origin, sizeof a->origin);
}

/* Positive only if `element` lies before the key, with a gap between them. */
static int compare_ranges(const void *key, const void *element)
{
    const struct gtid_range *range = key, *other = element;
    int order = compare_origins(range, other);
    return order ? order : range->first > 0 && other->last < range->first - 1;
}

/* The first range that touches `range` or lies after it. */
static size_t find(const struct gtid_set *set, const struct gtid_range *range)
{
    return lower_bound(range, set->ranges, set->count, sizeof *range, compare_ranges);
}

static bool touches(const struct gtid_set *set, size_t index, const struct gtid_range *range)
{
    return index < set->count && compare_origins(&set->ranges[index], range) == 0 &&
           (set->ranges[index].first == 0 || set->ranges[index].first - 1 <= range->last);
}

void gtid_set_add(struct gtid_set *set, const struct gtid_range *range)
{
    size_t from = find(set, range), to = from;
    struct gtid_range merged = *range;
    for (; touches(set, to, range); to++) {
        if (set->ranges[to].first < merged.first)
            merged.first = set->ranges[to].first;
        if (set->ranges[to].last > merged.last && !set->mariadb) /* a MariaDB position is the latest, not the highest */
            merged.last = set->ranges[to].last;
    }
    if (to == from)
        set->ranges = array_grow(set->ranges, set->count, sizeof merged);
    if (to != from + 1)
        memmove(&set->ranges[from + 1], &set->ranges[to], (set->count - to) * sizeof merged);
    set->ranges[from] = merged;
    set->count = set->count + 1 - (to - from);
}

void gtid_set_add_all(struct gtid_set *set, const struct gtid_set *other)
{
    for (size_t i = 0; i < other->count; i++)
        gtid_set_add(set, &other->ranges[i]);
}

bool gtid_set_covers(const struct gtid_set *set, const struct gtid_set *part)
{
    for (size_t i = 0; i < part->count; i++) {
        const struct gtid_range *range = &part->ranges[i];
        size_t at = find(set, range);
        if (!touches(set, at, range) || set->ranges[at].first > range->first || set->ranges[at].last < range->last)
            return false;
    }
    return true;
}

void gtid_set_intersect(struct gtid_set *set, const struct gtid_set *other)
{
    struct gtid_set common = {0};
    for (size_t i = 0; i < set->count; i++) {
        for (size_t j = find(other, &set->ranges[i]); touches(other, j, &set->ranges[i]); j++) {
            struct gtid_range range = set->ranges[i];
            if (other->ranges[j].first > range.first)
                range.first = other->ranges[j].first;
            if (other->ranges[j].last < range.last)
                range.last = other->ranges[j].last;
            if (range.first <= range.last)
                gtid_set_add(&common, &range);
        }
    }
    gtid_set_free(set);
    *set = common;
}
