/* What `{column|filter}` does to a field's text. */
#pragma once

#include "base/buf.h"

enum filter { FILTER_LOWER, FILTER_HEX, FILTER_MD5, FILTER_SHA1, FILTER_URLENCODE, FILTER_URLPATH };

#define FILTER_NAMES "lower, hex, md5, sha1, urlencode and urlpath"

bool filter_find(struct slice name, enum filter *filter);

/* Appends the filtered text. */
void filter_apply(enum filter filter, struct slice text, struct buf *out);

/* Whether the text can be had back, but for its letter case. */
bool filter_reversible(enum filter filter);
/* Appends that text. Returns false if the filter cannot have produced `filtered`. */
bool filter_reverse(enum filter filter, struct slice filtered, struct buf *out);
