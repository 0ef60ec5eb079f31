/* The evidence that a layout's keys are those of a table's rows, found by looking the rows up by one unique key. */
#pragma once

#include "cli/adopt/key_layout.h"
#include "source/sql.h"

/* How a field of the key is made from a column. */
struct source {
    const struct column *column;
    const char *filters;
    bool may_be_lowered; /* the sample has no capitals, so it does not show whether the application lowers them */
};

/* Set the members down to `is_hashed`, and zero the rest. */
struct match {
    const struct key_layout *layout;
    const struct table *table;
    const struct column_list *unique;
    size_t fields[LAYOUT_MAX_FIELDS]; /* the layout's field for each column of the unique key */
    bool is_hashed;                   /* the field is a digest of the column */

    struct buf *rows; /* for each sample, a tuple with a text for each column; empty if it has no row */
    size_t found;     /* how many of the group's own samples have a row */
    bool is_spelt;    /* each field has a source */
    struct source sources[LAYOUT_MAX_FIELDS];
};

/* Whether a field with this mark can spell a value of the column, other than as a digest. */
bool match_can_spell(char mark, const struct column *column);
/* A query that the server refuses finds no rows. Free the match even if this fails. */
bool match_run(struct match *match, struct sql *sql, struct error *error);
/* Whether the sample's value holds text that is its row's, and not every row's; or is its row's primary key. */
bool match_is_in_value(const struct match *match, size_t sample);
/* Whether a lone integer field keeps to the very start of the column's range, as page numbers would. */
bool match_has_only_low_ids(const struct match *match, struct sql *sql, bool *only_low_ids, struct error *error);
/* Appends the key's template. `lowers` adds |lower where the application may. */
void match_add_template(const struct match *match, bool lowers, struct buf *out);
/* The keys that a rule with that template would take. */
struct pattern *match_pattern(const struct match *match);
void match_free(struct match *match);
