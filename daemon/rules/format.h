/*
 * Rows and their values in JSON, PHP's serialize() or Python's pickle. Whatever a row's bytes, they come out as data.
 * A value is format_begin(), then one value, text, row or list, then format_end().
 */
#pragma once

#include "model/effect.h"
#include "model/row.h"

void format_begin(struct buf *out, enum encoding encoding);
void format_end(struct buf *out, enum encoding encoding);

/* A string. As ENCODING_TEXT it is the bytes themselves. */
void format_text(struct buf *out, enum encoding encoding, struct slice bytes);
/* A known value on its own. As ENCODING_TEXT it is the text that a template would give. */
void format_scalar(struct buf *out, enum encoding encoding, const struct column *column, const struct value *value);
/* The columns, none of them unknown, by their names. As ENCODING_HASH, those that are NULL are left out. */
void format_row(struct buf *out, enum encoding encoding, const struct table *table, const struct column_list *columns,
                const struct value *row);

/* Gather a list's rows in a buffer of their own, calling format_next() before each. Then wrap them. */
void format_next(struct buf *items, enum encoding encoding, size_t index);
void format_list(struct buf *out, enum encoding encoding, struct slice items, size_t count);
