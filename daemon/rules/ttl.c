#include "rules/ttl.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <xxhash.h>

enum { LONGEST_S = 3650 * 86400, FIRST_UNIX_TIME = 1000000000 };

bool ttl_check_column(const struct column *column, struct error *error)
{
    return column->kind == COLUMN_INTEGER || column->kind == COLUMN_DATE || column->kind == COLUMN_DATETIME ||
           column->kind == COLUMN_TIMESTAMP ||
           MISCONFIGURED(error, "ttl_column is a whole number of seconds or a time of expiry, and %s is neither",
                         column->name);
}

/* A zero date stands for no expiry, as NULL does. */
static int64_t seconds_left(const struct column *column, struct slice written)
{
    char text[32];
    struct tm expiry = {0};
    snprintf(text, sizeof text, "%.*s", SLICE_ARGS(written));
    if (column->kind == COLUMN_INTEGER) {
        int64_t number = strtoll(text, NULL, 10);
        return number < FIRST_UNIX_TIME ? number : number - time(NULL);
    }
    if (!strptime(text, column->kind == COLUMN_DATE ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S", &expiry))
        return INT64_MAX;
    return timegm(&expiry) - time(NULL);
}

/*
 * The jitter comes from the key, so that a replay gives the same TTL. If the TTL is no longer than the jitter, as one
 * from a column may be, the jitter takes at most half of it.
 */
void ttl_apply(const struct rule_config *rule, const struct column *column, const struct value *value,
               struct effect *effect)
{
    int64_t seconds = rule->ttl_ms ? (rule->ttl_ms + 999) / 1000 : INT64_MAX, jitter = rule->jitter_ms / 1000;
    int64_t left = column && value->state == VALUE_KNOWN ? seconds_left(column, value->text) : INT64_MAX;
    seconds = left < seconds ? left : seconds;
    if (seconds <= 0) {
        *effect = effect_as_delete(effect);
    } else if (seconds <= LONGEST_S) {
        jitter = jitter < seconds ? jitter : seconds / 2;
        seconds -= jitter ? (int64_t)(XXH3_64bits(effect->key.data, effect->key.size) % (uint64_t)(jitter + 1)) : 0;
        effect->ttl = (uint32_t)seconds;
    }
}
