/* A SELECT from the config, with `:name` parameters. It is split into words, never parsed: the server does that. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

enum { QUERY_MAX_PARAMETERS = 64 };

struct parameter {
    char *name;
    size_t at; /* of its question mark */
    /* The fields in a LIMIT's or an OFFSET's count (row_count.h) share one question mark. The first has its text. */
    bool is_in_count;
    char *count;
};

/* A zeroed struct stands for no query. */
struct query {
    char *sql; /* with a question mark for each parameter */
    struct parameter *parameters;
    size_t parameter_count;
    bool has_subquery;
};

/* Free the query even if this fails. */
bool query_parse(struct query *query, const char *text, struct error *error);
/* The same, for a rule's own query, whose LIMIT and OFFSET may be computed from parameters. */
bool query_parse_with_counts(struct query *query, const char *text, struct error *error);
void query_free(struct query *query);

/* False only if the result of `sql` cannot depend on a column of that name. */
bool query_may_use(const char *sql, const char *column);
