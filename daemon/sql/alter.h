/* Reads the clauses of an ALTER TABLE, as far as they are known to keep every row. */
#pragma once

#include "sql/statement.h"

/* What a clause does, beyond what cannot change any column's value or place. */
enum alter_effect {
    ALTER_MODIFIES,         /* gives the column a new definition, which says whether it keeps its values */
    ALTER_REPLACES,         /* the name may now stand for other values, or none, whatever the definitions say */
    ALTER_MOVES,            /* columns that stay may be at other places in a row */
    ALTER_ADDS_PRIMARY_KEY, /* whose columns become NOT NULL */
    ALTER_DROPS_FOREIGN_KEY,
};

/* `column` is NULL but for the first two, and lasts only for the call. */
typedef void alter_fn(void *context, enum alter_effect effect, const char *column);

/* Returns false, perhaps after some reports, unless the statement is an ALTER TABLE whose every clause is known. */
bool alter_read(const struct statement *statement, alter_fn *report, void *context);
