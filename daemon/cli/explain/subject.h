/* The row that a rule's name and some IDs stand for, and the keys that the rule gives it. */
#pragma once

#include "catalog/bindings.h"
#include "cli/explain/known.h"

enum presence {
    ROW_NOT_SOUGHT, /* the rule has no one table, or the IDs name no column */
    ROW_ABSENT,
    ROW_FILTERED, /* by `where` */
    ROW_PRESENT,
    ROW_SEVERAL,
    ROW_SPELT_OTHERWISE, /* the server finds it by the key's fields, but it gives another key: "Ada" for "ada" */
};

struct subject_key {
    const struct rule_config *written;
    const struct plan *plan; /* NULL if the row has no such key; then `why_not` says why */
    struct buf key, tuple, why_not;
};

/* Set the first three members, and zero the rest. */
struct subject {
    const struct config *config;
    const struct catalog *catalog;
    const struct rule_config *rule; /* its first key */

    struct knowns knowns;
    const struct rule *member; /* the rule, or for a table pattern that of the table which the IDs select */
    enum presence presence;
    struct subject_key *keys;
    size_t key_count;
    struct texts covering; /* the names of all rules that cover the key, if a key was asked for */
};

/* The IDs are the fields of the rule's first key that has any, in order; or else each is NAME=VALUE. */
bool subject_find(struct subject *subject, struct texts ids, struct sql *sql, struct error *error);
void subject_free(struct subject *subject);

/* The steps that a search by key shares. */

/* Appends an SQL condition for the columns that are known; nothing if none is. */
void subject_add_condition(const struct subject *subject, const struct rule *rule, const struct table *table,
                           struct buf *condition);
/* Sets `presence`, and learns the row's fields. */
bool subject_seek_row(struct subject *subject, const struct plan *plan, struct sql *sql, struct error *error);
bool subject_make_key(const struct subject *subject, struct subject_key *key, struct error *error);
