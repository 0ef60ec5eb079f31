/* Derives a rule's watches from its SELECT. It does no I/O: tables and views are described through a callback. */
#pragma once

#include "model/table.h"
#include "rules/template.h"

/* What a name in FROM stands for: a table or a view. It must last until derivation_new() returns. */
struct relation_definition {
    struct table *table;    /* of a view too, if the server can list its columns; else NULL for one */
    const char *view_query; /* a view's SELECT as the server prints it; NULL for a table */
};

struct derivation_request {
    const char *query;    /* with `:field` parameters */
    const char *database; /* the default one, or NULL */
    const struct template *key;
    /* If so, a text field is compared by a column's collation even without |lower, and the time zone is unknown. */
    bool is_run_by_application;
    /* Must give the same `struct table` for two spellings of one table's name. An error ends the derivation. */
    bool (*describe)(void *context, const char *database, const char *name, struct relation_definition *definition,
                     struct error *error);
    void *context;
};

enum field_origin {
    FIELD_FREE,      /* nothing ties it to the row, so a change concerns the keys with any value of it */
    FIELD_COLUMN,    /* a column of the changed row */
    FIELD_LOOKED_UP, /* a column of the lookup's result */
};

/* What is taken of a DATE, DATETIME or TIMESTAMP column. */
enum date_part { DATE_PART_NONE, DATE_PART_DATE, DATE_PART_YEAR, DATE_PART_MONTH };

struct field_source {
    enum field_origin origin;
    unsigned column;     /* for FIELD_COLUMN */
    enum date_part part; /* likewise */
};

/* A table that a lookup reads, and the columns by which it finds the rows there. An index should start with one. */
struct lookup_search {
    struct table *table;
    struct column_list columns; /* empty if it compares only expressions, which no index serves */
};

struct derived_watch {
    struct table *table;
    struct field_source *fields; /* one for each of the derivation's fields */
    /*
     * A SELECT of every field that is not free, each AS its name, in which `:column` is the changed row's. NULL unless
     * some field is FIELD_LOOKED_UP. A row of its result that has a NULL names no key.
     */
    char *lookup;
    struct lookup_search *searches; /* in the order in which the lookup reaches them */
    size_t search_count;
    char *where;                /* a row that fails it concerns no key (condition.h); or NULL */
    struct column_list columns; /* an update that changes none of these concerns no key */
};

struct derived_field {
    char *name;
    /* The type of what the query compares it with, as information_schema prints it; NULL if the query does not tell. */
    char *type;
    const struct column *column; /* whose type, character set and collation those are; NULL for a computed value */
    bool is_collated;            /* it is free because the application compares it by a collation */
    bool is_count;               /* it stands in LIMIT or OFFSET */
};

/* Immutable once built. */
struct derivation {
    struct derived_field *fields; /* one for each name in the key, in the order of first use */
    size_t field_count;
    struct derived_watch *watches; /* at least one for each table that can affect the result */
    size_t watch_count;
    struct table **tables; /* all that the query reads, through views too */
    size_t table_count;
    bool relies_on_not_null; /* its watches would miss keys if some column that is NOT NULL held a NULL */
    bool lacks_time_zone;    /* an equality or a call was left out, as it depends on the application's time zone */
    /*
     * stoker cannot undo a function that decodes a field, as in `id = UNHEX(:id)`, since several texts give one value.
     * This is the derivation with the bare field in place of each such call, or NULL if there is none. Its watches make
     * no keys, but they show which columns decide them.
     */
    struct derivation *without_decoding;
};

/* The code of the error for a column that the definitions lack. It is the server's ER_BAD_FIELD_ERROR. */
enum { DERIVATION_UNKNOWN_COLUMN = 1054 };

/* Returns NULL if the query or a view is not understood (ERROR_CONFIG), or with the error of `describe`. */
struct derivation *derivation_new(const struct derivation_request *request, struct error *error);
void derivation_free(struct derivation *derivation);
