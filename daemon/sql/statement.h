/* What a logged statement may have done, and to which tables. In doubt, the answer is the graver one. */
#pragma once

#include "base/slice.h"

/* Borrows the event's bytes. */
struct statement {
    struct slice database; /* the session's default */
    struct slice sql;
    bool backslash_escapes, ansi_quotes; /* from the session's sql_mode */
    unsigned collation;                  /* the id of the client's, which gives the character set of `sql`; or 0 */
};

enum impact {
    IMPACT_INDEXES, /* the table keeps its rows and columns */
    IMPACT_TABLE,   /* its rows or columns may have changed; with an empty name, those of the whole database */
    IMPACT_WRITE,   /* a write to this table alone, though a view or a trigger could carry it further */
    IMPACT_ANY,     /* any rows of any table may have changed; no names */
    IMPACT_UNKNOWN, /* any definition too */
};

/* `verb` is a constant such as "TRUNCATE", safe to log. The names last only for the call. */
typedef void impact_fn(void *context, enum impact impact, const char *verb, struct slice database, struct slice name);

/* Calls `report` for each table affected; not at all for a harmless statement. The text must be UTF-8. */
void statement_classify(const struct statement *statement, impact_fn *report, void *context);

/* For an ALTER TABLE: whether it may give the column another type, or another column its name. */
bool statement_redefines(const struct statement *statement, const char *column);
