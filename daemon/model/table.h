/* A table's definition, as the server describes it. Immutable once built, and shared by reference count. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"
#include "model/charset.h"

enum column_kind {
    COLUMN_OTHER, /* a type that the binlog decoder does not know; SELECT still gives its text */
    COLUMN_INTEGER,
    COLUMN_BIT,
    COLUMN_YEAR,
    COLUMN_FLOAT,
    COLUMN_DOUBLE,
    COLUMN_DECIMAL,
    COLUMN_DATE,
    COLUMN_TIME,
    COLUMN_DATETIME,
    COLUMN_TIMESTAMP,
    COLUMN_TEXT,
    COLUMN_BINARY, /* BINARY, BLOB, geometry, VECTOR */
    COLUMN_ENUM,
    COLUMN_SET,
    COLUMN_JSON, /* MySQL's; MariaDB's is text */
    COLUMN_UUID,
    COLUMN_INET4,
    COLUMN_INET6,
};

/* Indexes into a table's columns. */
struct column_list {
    unsigned *at;
    size_t count;
};

struct column {
    char *name;
    char *type;      /* as information_schema prints it */
    char *collation; /* NULL unless the column holds text */
    const struct charset *charset;
    enum column_kind kind;
    unsigned width; /* the first number in the type's parentheses, or 0 */
    unsigned bytes; /* of an integer, or of a BINARY(n); else 0 */
    char **labels;  /* of an ENUM or SET; NULL where information_schema may have mangled one */
    size_t label_count;
    bool is_unsigned, zerofill, generated, is_nullable, is_invisible, is_auto_increment;
    bool is_volatile; /* a virtual column whose value can change with no write, as by NOW(); only MariaDB has those */
    bool is_zoned;    /* a virtual column whose value depends on the time zone of the session that computes it */
    bool implicit;    /* added by the server, so "*" leaves it out */
    bool bare_reals;  /* JSON of MySQL 5.7 before 5.7.22, which prints 1.0 as 1 */
    /* Of a generated column that MariaDB can compute for stoker (generated.h) */
    char *expression;          /* NULL for any other */
    struct column_list inputs; /* the columns that it is made from, each after its own inputs */
};

enum cascade { CASCADE_NONE, CASCADE_FOLLOW, CASCADE_SET_NULL };

/* A foreign key through which a change of the parent changes this table. */
struct foreign_key {
    char *parent_database, *parent_name;
    char **parent_columns; /* as many as `columns` */
    struct column_list columns;
    enum cascade on_delete, on_update;
};

struct table {
    atomic_int references;
    char *database, *name;
    struct column *columns;
    size_t column_count;
    size_t hidden_count;         /* columns that the binlog may add at the end, for indexes */
    int row_end;                 /* the column that closes a system-versioned row, or -1 */
    struct column_list *uniques; /* the primary key comes first */
    size_t unique_count;
    bool has_primary_key, transactional, in_memory;
    bool mergeable; /* a MERGE table could be over it */
    struct foreign_key *foreign_keys;
    size_t foreign_key_count;
    uint64_t estimated_rows;
};

/* An empty table with one reference. A made-up one has an empty database, and a description as its name. */
struct table *table_new(const char *database, const char *name);
struct table *table_retain(struct table *table);
void table_release(struct table *table);

/* Adds a column, given its COLUMN_TYPE. The result is valid until the next call. */
struct column *table_add_column(struct table *table, const char *name, const char *type, const struct charset *charset);

/* The index of a column, whose name is compared without regard to case; or -1. */
int table_find_column(const struct table *table, const char *name);
/* The same, for a name from the config, which must exist. */
bool table_need_column(const struct table *table, const char *name, unsigned *index, struct error *error);

/* Changes when rows would decode, cascade or sort differently. Never 0. */
uint64_t table_fingerprint(const struct table *table);

bool column_list_has(const struct column_list *list, unsigned column);
bool column_list_has_all(const struct column_list *list, const struct column_list *columns);
/* These skip a column that the list already has. */
void column_list_add(struct column_list *list, unsigned column);
void column_list_merge(struct column_list *list, const struct column_list *more);
