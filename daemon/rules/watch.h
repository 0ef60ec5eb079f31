/*
 * A watch says which of a rule's keys a change to a row of one table concerns. It is written in the config, or derived
 * from the rule's query. It names its columns, so it can be bound to any definition of the table (plan.h). Immutable
 * once it is bound, and shared between threads by reference count.
 */
#pragma once

#include "config/config.h"
#include "rules/derive/derivation.h"
#include "rules/query.h"

struct watch_field {
    enum field_origin origin;
    char *column;        /* for FIELD_COLUMN */
    enum date_part part; /* likewise */
};

struct watch {
    atomic_int references;
    uint32_t id; /* names it in a lookup's effect, also in another run: watches that find keys alike have the same */
    const struct watch_config *written; /* NULL if it is derived */
    struct watch_field *fields;         /* one for each of the key's */
    size_t field_count;
    uint64_t free_fields; /* bit i is set if field i is FIELD_FREE */
    char *lookup_text;    /* with its `:column` parameters; or NULL */
    struct query lookup;
    bool is_batched; /* the lookups of many rows can share a SELECT, as stoker wrote the lookup and so knows its form */
    size_t list_at;  /* where "IN (?, ...)" can then take the place of the lookup's "= ?"; or 0 */
    char *where;     /* or NULL */
    struct texts ignore;

    /* Of a derived watch */
    struct table *basis;        /* the definition that it was derived from; NULL if the query was not understood */
    struct column_list columns; /* those of `basis` that the query uses */
    struct lookup_search *searches;
    size_t search_count;
    bool relies_on_not_null; /* as its derivation does */
};

/* The config must outlive the watch. Returns NULL if the lookup cannot be parsed. */
struct watch *watch_new_written(const struct watch_config *written, const struct template *key, struct error *error);
/*
 * The key's fields that are in `freed` become free, whatever the derivation says. Returns NULL if the lookup cannot be
 * parsed.
 */
struct watch *watch_new_derived(const struct derivation *derivation, const struct derived_watch *derived,
                                const struct template *key, uint64_t freed, struct error *error);
/* A watch by which any change to a table concerns every key. */
struct watch *watch_new_wide(const struct template *key);

/*
 * Gives a watch that was not written the `where` and `ignore` of those that were, for the same table. A change counts
 * if it would count for any of them. `ignored` is the rule's own list.
 */
void watch_adopt_filters(struct watch *watch, struct watch *const *written, size_t count, struct texts ignored);

/* The fields that only the lookup can give, as bits. */
uint64_t watch_looked_up_fields(const struct watch *watch);
/* Whether the watch, or else the rule's list, has the column ignored. */
bool watch_ignores(const struct watch *watch, struct texts ignored, const char *column);

struct watch *watch_retain(struct watch *watch);
void watch_release(struct watch *watch);
