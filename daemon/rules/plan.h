/*
 * A rule bound to the definitions of its tables. Shared between threads by reference count, and immutable but for
 * a watch's `triggers` and `pads_text`, which are the engine's.
 *
 * Each watch has a plan, which turns its table's changes into effects. A row rule has only that one. Any other rule
 * also has a query plan, whose table is made up: it has a column for each field of the key.
 */
#pragma once

#include "rules/pattern.h"
#include "rules/rule.h"

struct plan {
    atomic_int references;
    const struct rule *rule;
    struct table *table;
    enum effect_op action;   /* the rule's, or a delete if the rule can no longer store */
    struct pattern *pattern; /* NULL for the outbox, and for a watch with a lookup, a free field or a date's part */
    unsigned key_fields[TEMPLATE_MAX_FIELDS],
        value_fields[TEMPLATE_MAX_FIELDS]; /* each field's column, unless it is free */
    struct column_list key_columns; /* one for each name in the key that is not free, or each parameter of the lookup */
    struct column_list json_columns; /* in the table's order */
    struct buf *json_names;          /* for each of those, the text before its value */
    int ttl_column;                  /* or -1 */
    struct column_list used_columns; /* by all of the above, and `where` */
    const struct column_list *order; /* a unique key that tells the rows apart; a row rule that stores has one */
    size_t text_field_count;         /* key fields that a resync matches up to a ':' */
    bool reversible;                 /* a key tells the values of its fields */
    bool approximate;                /* the value uses a column whose changes are ignored */
    bool pads_text;                  /* the query compares a parameter without regard to trailing spaces */

    /* Of a watch */
    struct watch *watch;
    struct plan *by_fields;      /* see date_parts.h; or NULL */
    const struct query *lookup;  /* or NULL */
    struct condition *where;     /* or NULL */
    struct column_list triggers; /* an update that changes none of these does nothing */
    char *trigger_sql;           /* by which the triggers were chosen, or NULL */
    bool always_triggered;
    bool has_zoned_column; /* for which the binlog has the writer's value, and not the one that stoker would SELECT */
    unsigned events;       /* the row events that it reacts to */
    struct column_list identity; /* an update that changes one of these is also a delete and an insert */

    /* Of a query plan */
    struct plan **watches;
    size_t watch_count;
    char *database;               /* the default one of its SQL */
    struct buf query;             /* the rule's, as it is prepared */
    struct column_list arguments; /* the column for each of its parameters */
    bool reads_views;
    /* Sets of fields, with bit i for the key's field i */
    uint64_t *free_sets; /* the free fields of each watch that has any, each set once */
    size_t free_set_count;
    uint64_t untied_fields;  /* those that are free for every watch */
    uint64_t crossed_fields; /* those that have `values` and that `keys` leaves out, so a scan takes each value */
};

/*
 * Sets `*plan` and returns true if the watch fits the table. If it does not, `*plan` is NULL, unless the key can still
 * be made: then it is a plan that deletes.
 */
bool plan_bind(struct plan **plan, const struct rule *rule, struct watch *watch, struct table *table,
               struct error *error);
/* Likewise. It retains the plans of the watches. A field without |lower is compared in the collation it has here. */
bool plan_bind_query(struct plan **plan, const struct rule *rule, struct table *fields, struct plan *const *watches,
                     size_t watch_count, struct error *error);

/*
 * Narrows a watch's triggers to the columns that this SQL may use; NULL stands for all. Returns whether it may use one
 * that is ignored.
 */
bool plan_choose_triggers(struct plan *plan, const char *sql);

/* The fields that are free for every one of these watches. */
uint64_t plans_untied_fields(struct plan *const *watches, size_t count);

/* Whether just these fields are free for one of a query plan's watches. */
bool plan_has_free_set(const struct plan *plan, uint64_t fields);

/* The plan of the watch with this id, given a rule's plan; NULL if the rule no longer has that watch. */
const struct plan *plan_find_watch(const struct plan *plan, uint32_t id);

/* Whether it is a row rule's, a key alone leads to its row, and no two rows share a key. The plan may be NULL. */
bool plan_has_key_for_each_row(const struct plan *plan);
/*
 * Given a rule's plan, the one by which a search for orphans looks for a key's row; or NULL. For a query plan, that is
 * its only watch whose key is a unique key of its table, as `post:{id}` is of `posts`.
 */
const struct plan *plan_of_rows(const struct plan *plan);

/* The first two steps of either kind of binding. `sources` says which column gives each field; NULL goes by their
 * names. */
struct plan *plan_new(const struct rule *rule, struct table *table);
bool plan_bind_key(struct plan *plan, const struct watch *sources, struct error *error);

struct plan *plan_retain(struct plan *plan);
void plan_release(struct plan *plan);
