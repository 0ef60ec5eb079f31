/* Runs SQL from the config as a prepared statement, so that no row's text is ever a part of it. */
#pragma once

#include "model/row.h"
#include "source/sql.h"

struct argument {
    enum column_kind kind;
    struct value value; /* NULL or known */
};

struct execution {
    const char *database, *text; /* the default database, and the SQL */
    const struct argument *arguments;
    size_t argument_count;
    int64_t timeout_ms; /* 0 for none */
    /* Gets each row, with the same text as the binlog gives. Returns false to pass over the rest. */
    bool (*visit)(void *context, const struct table *result, const struct value *row);
    void *context;
    /*
     * The SQL has a subquery, or may read a view. The second run of such a prepared statement can crash MariaDB
     * (MDEV-35673), and give a wrong result on MySQL 5.7 and 8.4. So it is prepared for each run; any other is kept.
     */
    bool is_nested;
};

bool prepared_run(struct sql *sql, const struct execution *execution, struct error *error);

/* A statement's columns, as a table with that description; or NULL. Expressions are `generated`. Nothing is run. */
struct table *prepared_describe(struct sql *sql, const char *database, const char *text, const char *description,
                                struct error *error);
