/* The tables that stoker watches, with the rules bound to them: the rules' own, and those that cascade into them. */
#pragma once

#include "binlog/position.h"
#include "binlog/table_map.h"
#include "rules/plan.h"
#include "source/schema.h"
#include "source/server.h"

enum { CASCADE_ON_DELETE = -1 };

/* What deleting a row of a parent table, or changing one of its columns, does to a rule on a descendant. */
struct cascade_path {
    uint32_t rule;
    int trigger;           /* the parent's column whose change cascades, or CASCADE_ON_DELETE */
    unsigned *key_sources; /* for each of the plan's key columns, the parent's that equals it; NULL if not all do */
};

struct watched {
    char *database, *name;
    struct table *table; /* NULL while there is none */
    const char *why_not;
    uint64_t fingerprint;
    struct column_list rules; /* their indexes */
    struct cascade_path *paths;
    size_t path_count;
    struct column_list before_columns, after_columns; /* what to decode of each image */

    bool stale;      /* the definition must be read again */
    bool changed;    /* the last read gave a definition that is not known to hold at the stream's position */
    char cause[320]; /* of `changed`, or empty if the definition simply differs */
    struct coordinate proven_from; /* rows before this may have had another definition */

    struct buf map_bytes; /* the table map that `layout` was built from, or empty */
    struct layout layout;
};

struct binding {
    struct watched *watched;
    struct plan *plan; /* NULL while the table is missing, or the key cannot be made */
    char *problem;     /* why the rule does not fit its table, or NULL */
};

struct catalog {
    const struct rules *rules;
    struct binding *bindings; /* one for each rule */
    struct watched **tables;  /* sorted */
    size_t table_count;
    struct charsets charsets;
    bool folds_names;
};

/* Every table starts stale, with fingerprint 0. */
void catalog_init(struct catalog *catalog, const struct rules *rules, const struct server *server);
void catalog_free(struct catalog *catalog);

struct watched *catalog_find(const struct catalog *catalog, struct slice database, struct slice name);
/* The same, but adds the table if it is not watched. */
struct watched *catalog_watch(struct catalog *catalog, const char *database, const char *name);

/* Whether a name in a statement, whose character set may not be UTF-8, could be `known`. */
bool catalog_may_name(const struct catalog *catalog, struct slice written, const char *known);

/* Makes the table stale and changed, with the tables whose foreign keys name it. The gravest cause is kept. */
void catalog_distrust(struct catalog *catalog, struct watched *watched, const char *cause);
/* Reads the stale tables, sets `changed` on those that differ, and binds their rules again. */
bool catalog_refresh(struct catalog *catalog, struct sql *sql, const struct server *server, struct error *error);

bool catalog_is_outbox(const struct catalog *catalog, const struct watched *watched);
/* Whether the rule's keys could go stale as things stand. A table that does not exist has no keys to keep. */
bool catalog_rule_is_broken(const struct catalog *catalog, uint32_t rule);
/* Fails if the rule does not fit its table, or has none. */
bool catalog_check_rule(const struct catalog *catalog, uint32_t rule, struct error *error);
