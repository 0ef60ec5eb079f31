/*
 * The tables that stoker watches, with the rules bound to them. They are the rules' own tables, those that cascade into
 * them, and the views that queries read.
 */
#pragma once

#include "binlog/table_map.h"
#include "catalog/column_order.h"
#include "model/position.h"
#include "model/resync.h"
#include "rules/plan.h"
#include "rules/rules.h"
#include "source/schema.h"
#include "source/server.h"

enum { CASCADE_ON_DELETE = -1, CASCADE_NO_SOURCE = -1 };

/* What becomes of a descendant: its row is deleted, or its foreign key is set to NULL or to the parent's new value. */
enum path_outcome { PATH_DELETES, PATH_NULLS, PATH_COPIES, PATH_UNKNOWN };

/* What deleting a row of a parent table, or changing one of its columns, does to a watch on a descendant. */
struct cascade_path {
    uint32_t binding;
    int trigger; /* the parent's column whose change cascades, or CASCADE_ON_DELETE */
    enum path_outcome outcome;
    const struct foreign_key *via; /* the descendant's own */
    int *sources;          /* for each of its columns, the parent's that it compares equal to, or CASCADE_NO_SOURCE */
    unsigned *key_sources; /* for each of the plan's key columns, the parent's that equals it; NULL if not all do */
};

/* A foreign key, as its parent table sees it. */
struct cascade_link {
    struct watched *child;
    const struct foreign_key *key;
    unsigned *parent_columns; /* one for each of the key's; NULL if one is missing, or of another type */
};

/* alteration.h explains these three structs. */
struct alteration_window {
    bool is_open;
    struct column_order order; /* at the stream's position; only assumed before `compared_from` */
    uint64_t changes_before;   /* the catalog's `change_events` when it opened */
    bool had_rows, has_set_charset;
    bool may_lack_foreign_key; /* the definition may, though the table had one in the window */
    struct modified_column {
        char *name;
        uint64_t type;
    } * modified;
    size_t modified_count;
};

struct alteration {
    char *definition;                   /* the last that was taken, as text; or NULL */
    bool keeps_keys;                    /* its last change was compared, so unproven rows need no resync */
    struct binlog_offset read_at;       /* the definition at hand may show any statement up to here */
    struct binlog_offset compared_from; /* each statement after this had the definitions before and after it compared */
    struct alteration_window window;

    /* Until the next definition is taken */
    bool is_pending;      /* the next definition is to be compared with `former` */
    struct table *former; /* or NULL */
    bool was_read;
    bool has_statement; /* DDL has named the table, and is the `cause` */
    bool is_replaced;   /* that was no ALTER, so the table may have any rows and columns */
    struct resync_cause cause;
};

struct alteration_windows {
    struct watched **tables; /* whose windows are open */
    size_t count;
    struct binlog_offset first_end; /* none ends before this */
    uint64_t change_events;         /* counts the events that update or delete rows, of any table */
};

struct watched {
    char *database, *name;
    size_t number;       /* counts the tables in the order in which they were added */
    struct table *table; /* NULL while there is none */
    enum no_table why_not;
    struct error *trouble; /* why the server will not show its definition, or leaves it out of the binlog; or NULL */
    uint64_t fingerprint;
    struct column_list bindings;                      /* their indexes */
    struct column_list readers;                       /* of a view: the rules whose queries have read it */
    struct column_list before_columns, after_columns; /* what to decode of each image */

    /* See cascade.h. */
    struct cascade_link *links;
    struct cascade_path *paths;
    size_t link_count, path_count;
    bool is_tracked, has_tracked_child;
    struct {
        uint64_t tracking, first_period;
    } recent; /* for capture/recent_rows.c: since when it has this table's rows, packed as they are now */
    struct column_list
        cascade_columns;   /* what following a cascade needs of a row: foreign keys, and its keys' columns */
    uint64_t change_count; /* rises when the values of those may have changed unseen, as by DDL */
    uint64_t tracking;     /* a hash of those two, if it is tracked or has a tracked child; else 0 */

    bool is_dirty;   /* it is in the catalog's list of those */
    bool is_touched; /* see catalog_touch() */

    bool stale;     /* the definition must be read again; only catalog_make_stale() sets this */
    bool changed;   /* the last read gave a definition that is not known to hold at the stream's position */
    bool has_cause; /* a statement or an event has said why it is `changed`; otherwise the definition simply differs */
    bool locked;    /* the last read timed out, so `table` is the former definition, and its rows give no values */
    enum { PROBE_NONE, PROBE_FREE, PROBE_LOCKED } probe; /* whether a SELECT would wait, as of this refresh */
    struct resync_cause cause;
    struct binlog_offset proven_from; /* rows before this may have had another definition */
    struct alteration alteration;
    struct streamed_ddl {
        int64_t began, ended; /* in Unix time, by the server's clock; 0 if there has been none */
        bool has_resynced;
    } last_ddl;

    struct buf map_bytes; /* the table map that `layout` was built from, or empty */
    struct layout layout;
};

/* One watch of one rule. It keeps its index and its table for good, also once its rule has no more use for it. */
struct binding {
    uint32_t rule;
    struct watched *watched;
    struct watch *watch;   /* NULL if the rule's query reads the table, but no watch has been derived for it */
    struct plan *plan;     /* NULL without a watch, while the table is missing, or if the key cannot be made */
    struct error *problem; /* why the watch does not fit its table, or NULL */

    /* While an alteration is pending */
    bool was_broken; /* its rule did not fit before the statement */
    bool is_altered; /* a clause has replaced a column that it uses */
};

struct bound_rule {
    struct column_list bindings;    /* the indexes of those in force */
    bool is_row_rule;               /* its one binding's plan is the rule's */
    struct plan *query_plan;        /* NULL for a row rule, and while a watch has no plan */
    struct error *problem;          /* beside those of its watches */
    bool stale;                     /* `query_plan` must be made again */
    bool locked;                    /* a lock kept its SQL from being checked, so its plan only deletes */
    bool was_locked;                /* `locked`, as of the last time that the capture took its plan */
    const struct watched *obstacle; /* a table that the rule depends on, and that cannot be followed; or NULL */
    struct error *confusion;        /* why no watch could be derived from its query; or NULL */
};

/* See merges.h. */
struct truncations {
    struct table_name *at;
    size_t count, answered;
    struct binlog_offset answered_at; /* the binlog's end, after the last answer */
};

/* A table that DDL has named, and that fits a pattern. */
struct candidate_table {
    struct table_name name;
    bool locked; /* it is not asked for again until catalog_retry_locked() */
};

struct catalog {
    struct rules *rules; /* NULL until the catalog is in use */
    struct bound_rule *bound;
    struct binding *bindings;
    struct watched **tables; /* sorted */
    size_t rule_count, binding_count, table_count;
    struct charsets charsets;
    struct truncations truncations;
    struct alteration_windows windows;
    /*
     * A site may have thousands of tables, and a statement concerns one. So the work for it visits only the dirty
     * tables: those that are locked or opaque, or have been stale, touched or changed since the last catalog_clean().
     */
    struct watched **dirty, **touched;
    size_t dirty_count, touched_count;
    uint64_t tracking; /* the sum of the tables', so it changes when one of those does; 0 if no table is tracked */
    uint64_t checked_filters; /* the digest of the server's filters, which the clean tables have passed; or 0 */
    bool folds_names, logs_cascades;
    bool lacks_tables; /* any table may be new for a pattern, so all must be listed */
    struct candidate_table *candidates;
    size_t candidate_count;
};

/* Every table starts stale, with fingerprint 0. */
void catalog_init(struct catalog *catalog, struct rules *rules, const struct server *server);
void catalog_free(struct catalog *catalog);

/* Takes in the rules that have been added since. Their tables become stale. */
void catalog_adopt_rules(struct catalog *catalog);

/* Stops watching tables for the rules that are retired. Their plans stay, for whatever still names them. */
void catalog_unwatch_retired(struct catalog *catalog);

struct watched *catalog_find(const struct catalog *catalog, struct slice database, struct slice name);
/* The same, but adds the table if it is not watched. */
struct watched *catalog_watch(struct catalog *catalog, const char *database, const char *name);

/* Has the next refresh read the table's definition. */
void catalog_make_stale(struct catalog *catalog, struct watched *watched);
/* Has the work after the next refresh visit the table. catalog_make_stale() and catalog_touch() do so too. */
void catalog_make_dirty(struct catalog *catalog, struct watched *watched);
/* Call it once the changes of the dirty tables have been acted on. */
void catalog_clean(struct catalog *catalog);
/* The table's definition or plans have changed, so the refresh must work out its cascades and columns again. */
void catalog_touch(struct catalog *catalog, struct watched *watched);

/* The name as the binlog's table maps spell it: in lower case, if the server ignores case. The caller frees it. */
char *catalog_logged_name(const struct catalog *catalog, struct slice name);
/* Whether logged names are those of the table. An empty `name` stands for every table of the database. */
bool catalog_names_table(const struct catalog *catalog, struct slice database, struct slice name,
                         const struct table_name *table);
/* If a pattern lacks its rule for this table, returns true, and the next refresh adds it should the table exist. */
bool catalog_note_candidate(struct catalog *catalog, struct slice database, struct slice name);

/* Makes the table stale and changed, with the tables whose foreign keys name it. The gravest cause is kept. */
void catalog_invalidate(struct catalog *catalog, struct watched *watched, const struct resync_cause *cause);
/* The same for every table, and has the next refresh look for new ones. */
void catalog_invalidate_all(struct catalog *catalog, const struct resync_cause *cause);
/*
 * Adds the rules of new tables, reads the stale tables, sets `changed` on those that differ, and binds their rules
 * again. A table that the server refuses to show gets a `trouble`; only a failure to ask the server is an error. After
 * sql_wait_briefly(), a table or a rule that would have to wait for a lock is marked `locked` instead.
 */
bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error);
/* After a refresh: gives a `trouble` to each table that the server's filters keep out of the binlog. */
bool catalog_check_filters(struct catalog *catalog, struct sql *sql, const struct server *server, bool *filters_ddl,
                           struct error *error);
/* Makes stale what the server refused and may now allow, as after a GRANT. Returns whether a refresh could help. */
bool catalog_retry(struct catalog *catalog);
bool catalog_has_locked(const struct catalog *catalog);
/* Makes stale what was `locked`. */
void catalog_retry_locked(struct catalog *catalog);

/* A watch with its table, from which catalog_set_watches() makes a binding. */
struct table_watch {
    struct watched *watched;
    struct watch *watch; /* or NULL */
};

/* Gives a rule these watches in place of those that it had, and binds them. Retains them. */
void catalog_set_watches(struct catalog *catalog, uint32_t rule, const struct table_watch *watches, size_t count);
/* Binds a watch to the present definition of its table. */
void catalog_bind(struct catalog *catalog, struct binding *binding);

/* For query_plan_bind(). Retains the plan, and copies the problem. */
void catalog_set_query_plan(struct catalog *catalog, uint32_t rule, struct plan *query_plan,
                            const struct error *problem);

/* One of the table's bindings. */
static inline struct binding *watched_binding(const struct catalog *catalog, const struct watched *watched,
                                              size_t index)
{
    return &catalog->bindings[watched->bindings.at[index]];
}

static inline bool watched_is_absent(const struct watched *watched)
{
    return watched->why_not == NO_TABLE_ABSENT;
}

/* Whether it exists, or may, and yet stoker cannot see its rows change. */
static inline bool watched_is_opaque(const struct watched *watched)
{
    return watched->trouble || (watched->why_not && !watched_is_absent(watched));
}

static inline bool watched_is_mergeable(const struct watched *watched)
{
    return watched->table && watched->table->mergeable;
}

/* A restart empties a MEMORY table, and a crash can damage a MyISAM one, with nothing in the binlog. */
static inline bool watched_is_volatile(const struct watched *watched, bool after_crash)
{
    return watched->table && (after_crash ? !watched->table->transactional : watched->table->in_memory);
}

/* Whether anything needs its rows. */
static inline bool watched_is_followed(const struct watched *watched)
{
    return watched->bindings.count + watched->path_count > 0 || watched->has_tracked_child;
}
