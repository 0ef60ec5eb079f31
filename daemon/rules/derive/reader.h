/*
 * One walk over a query's syntax tree, through its views, that gives each place of a table its context. Each function
 * takes the context of the part that it reads, and returns what holds for the rows that the part gives.
 */
#pragma once

#include "rules/derive/formula.h"
#include "rules/derive/scope.h"

struct reader {
    struct arena *arena;
    const struct derivation_request *request;
    struct derivation *derivation;
    struct error *error;
    bool failed;                       /* the walk then reads no more tables */
    bool skips_decoding, has_decoding; /* see `without_decoding` in derivation.h */

    struct {
        struct relation **at;
        size_t count;
    } relations;
    struct {
        const struct common_table **at;
        size_t count;
    } used_common_tables;
    struct field_use *fields; /* one for each of the derivation's */

    /* Of the part that is being read */
    const char *database;
    struct terms *uses; /* gathers the columns and outputs that it names */
    unsigned level, depth;
    struct open_common_table *common_tables;
};

struct field_use {
    const struct column *type; /* or NULL */
    unsigned weight;           /* of the evidence for that type */
    bool is_equated;           /* by some equality, and not only in a range or a pattern */
    bool is_folded;            /* by |lower */
};

/* A SELECT ... FROM whose clauses are being read. */
struct block {
    const struct select *select;
    bool is_aggregated; /* or it may be. To assume so only widens its contexts. */
    bool counts_rows;   /* it sets a variable, which may number the rows */
    /* For what is computed from each row of FROM that passes WHERE; NULL until that is read. */
    const struct formula *row_context;
    struct {
        const struct window **at;
        size_t count;
    } windows;
};

struct result {
    struct relation *relation;
    struct names names;
    const struct formula *holds;
};

/* A FROM clause, or a part of it. */
struct rows {
    struct from_names names;
    struct range range;
    const struct formula *holds;
};

/* reader.c */
void reader_fail(struct reader *reader, const char *format, ...) __attribute__((format(printf, 2, 3)));
struct relation *reader_add_relation(struct reader *reader);
struct term *reader_add_output(struct reader *reader, struct result *result, const char *name);
void reader_use(struct reader *reader, struct term *term);
void reader_use_all(struct reader *reader, const struct relation *relation);
void reader_mark_nullable(struct reader *reader, struct range range);
/* The term of a parameter, or NULL if the key lacks it. */
struct term *reader_field(struct reader *reader, const char *name);
/* Whether the application's comparison of a field with this type takes in rows that spell it otherwise. */
bool reader_is_collated(const struct reader *reader, size_t field, const struct column *type);
/* Whether the term is a TIMESTAMP, which the application may see in any time zone. */
bool reader_is_zoned(const struct reader *reader, const struct term *term);
/* Learns a field's type from a comparison, if one of the two terms is a field. */
void reader_note_comparison(struct reader *reader, const struct term *a, const struct term *b, bool is_equality);
const struct formula *reader_equal(struct reader *reader, struct term *a, struct term *b);

/* read_select.c. `result->names` is filled in as soon as the first part of a UNION is read. */
void read_select(struct reader *reader, const struct select *select, struct scope *outer, const struct formula *context,
                 struct result *result);
/* Parses the text first. It can see no outer names. */
void read_text(struct reader *reader, const char *sql, const struct formula *context, struct result *result);

/* read_from.c. A LATERAL table sees `lateral`, and all else sees `outer`. */
struct rows read_from(struct reader *reader, const struct from *from, struct scope *outer, struct scope *lateral,
                      const struct formula *context);
/* Reads the tables of the scope's WITH that nothing has used. They need no watch, but the server may list them. */
void read_unused_common_tables(struct reader *reader, const struct scope *scope);

/* read_expression.c. Of a condition, it matters only whether it is true; the result holds if it is. */
const struct formula *read_condition(struct reader *reader, const struct expr *expr, struct scope *scope,
                                     const struct formula *context);
struct term *read_value(struct reader *reader, const struct expr *expr, struct scope *scope,
                        const struct formula *context);
