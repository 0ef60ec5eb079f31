/* What `{column|filter}` does to a field's text. */
#pragma once

#include "base/error.h"
#include "model/table.h"

enum filter_kind {
    FILTER_LOWER,
    FILTER_HEX,
    FILTER_MD5,
    FILTER_SHA1,
    FILTER_URLENCODE,
    FILTER_URLPATH,
    FILTER_UUID,
    FILTER_NOSPACE,
    FILTER_REPLACE,
};

enum { FILTER_LONGEST_ARGUMENT = 31 };

struct filter {
    enum filter_kind kind;
    char from[FILTER_LONGEST_ARGUMENT + 1], to[FILTER_LONGEST_ARGUMENT + 1]; /* of replace */
};

/* Reads a filter's name, with its arguments if it has any. */
bool filter_parse(struct filter *filter, struct slice text, struct error *error);

/* Appends the filtered text. */
void filter_apply(const struct filter *filter, struct slice text, struct buf *out);
/* Appends the text in Unicode lower case. */
void filter_lower(struct slice text, struct buf *out);

static inline bool filter_is_digest(const struct filter *filter)
{
    return filter->kind == FILTER_MD5 || filter->kind == FILTER_SHA1;
}

/* Whether it removes or replaces parts of a text, so that different texts can give the same result. */
static inline bool filter_rewrites(const struct filter *filter)
{
    return filter->kind == FILTER_NOSPACE || filter->kind == FILTER_REPLACE;
}

/*
 * Appends the text that the filter was given for a value of this column, apart from letter case. Returns false if the
 * filter hides that text, or cannot have produced `filtered`.
 */
bool filter_reverse(const struct filter *filter, const struct column *column, struct slice filtered, struct buf *out);

/* Whether the column's type tells in which form it holds a UUID. */
bool filter_uuid_takes(const struct column *column);
