/* Runs the query of a rule that has a query plan. Its other SQL is run by lookups.h and key_list.h. */
#pragma once

#include "reads/scan.h"
#include "source/prepared.h"

struct querier {
    const struct plan *plan;
    struct sql *sql;
    const struct sink *results;
    struct error *error;
};

/*
 * A sink that answers each EFFECT_QUERY, and passes anything else on. If the server fails the query, the EFFECT_QUERY
 * is passed on too, with the error set. Only a lost connection stops the work. A row rule has no query, so for
 * its plan this is just `results`.
 */
struct sink querier_sink(struct querier *querier);

/* These take a query plan, whose table has a column for each field of the key. */

/* How to run `text`, which was made from `query`. The caller adds the visitor. */
struct execution query_execution(const struct plan *plan, const struct query *query, const char *text,
                                 const struct argument *arguments, size_t count);
/* Reads a key's tuple as a row of that table. Returns false if the tuple is too short. */
bool query_read_fields(const struct plan *plan, struct slice tuple, struct value *fields);
/* Whether a set of the key's fields has the one in this column. */
bool query_has_column(const struct plan *plan, uint64_t fields, size_t column);
