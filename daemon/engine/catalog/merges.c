#include "engine/catalog/merges.h"

#include <stdio.h>

#include "base/alloc.h"

static bool is_mergeable(const struct watched *watched)
{
    return watched->table && watched->table->mergeable;
}

static char *copy_of(struct slice text)
{
    struct buf copy = {0};
    buf_add_slice(&copy, text);
    return (char *)buf_text(&copy);
}

bool merges_note_truncate(struct catalog *catalog, struct slice database, struct slice name)
{
    bool any = false;
    for (size_t i = 0; i < catalog->table_count; i++)
        if (is_mergeable(catalog->tables[i]))
            any = catalog->tables[i]->stale = true;
    if (any)
        *APPEND(catalog->truncated, catalog->truncated_count) = (struct table_name){copy_of(database), copy_of(name)};
    return any;
}

static void distrust_parts(struct catalog *catalog, const struct table_name *whole)
{
    char cause[sizeof catalog->tables[0]->cause];
    snprintf(cause, sizeof cause, "TRUNCATE on %s.%s, which may be a MERGE table over its table", whole->database,
             whole->name);
    for (size_t i = 0; i < catalog->table_count; i++)
        if (is_mergeable(catalog->tables[i]))
            catalog_distrust(catalog, catalog->tables[i], cause);
}

bool merges_resolve(struct catalog *catalog, struct sql *sql, struct error *error)
{
    for (size_t i = 0; i < catalog->truncated_count; i++) {
        const struct table_name *table = &catalog->truncated[i];
        bool may_be;
        if (!schema_may_be_merge(sql, table->database, table->name, &may_be, error))
            return false;
        if (may_be)
            distrust_parts(catalog, table);
    }
    merges_forget(catalog);
    return true;
}

void merges_forget(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->truncated_count; i++) {
        free(catalog->truncated[i].database);
        free(catalog->truncated[i].name);
    }
    free(catalog->truncated);
    catalog->truncated = NULL;
    catalog->truncated_count = 0;
}
