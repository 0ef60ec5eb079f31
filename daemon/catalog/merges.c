#include "catalog/merges.h"

#include "base/alloc.h"

static void forget_if_passed(struct catalog *catalog, struct binlog_offset at)
{
    const struct truncations *truncations = &catalog->truncations;
    if (truncations->answered == truncations->count && offset_before(truncations->answered_at, at))
        merges_forget(catalog);
}

bool merges_note_truncate(struct catalog *catalog, struct slice database, struct slice name, struct binlog_offset at)
{
    struct truncations *truncations = &catalog->truncations;
    bool any = false;
    forget_if_passed(catalog, at);
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (watched_is_mergeable(catalog->tables[i])) {
            catalog_make_stale(catalog, catalog->tables[i]);
            any = true;
        }
    }
    if (any)
        *APPEND(truncations->at, truncations->count) = table_name_new(database, name);
    return any;
}

static void invalidate_parts(struct catalog *catalog, const struct table_name *whole)
{
    struct resync_cause cause = resync_cause_printf(
        RESYNC_TRUNCATE, "TRUNCATE on %s.%s, which may be a MERGE table over its table", whole->database, whole->name);
    for (size_t i = 0; i < catalog->table_count; i++)
        if (watched_is_mergeable(catalog->tables[i]))
            catalog_invalidate(catalog, catalog->tables[i], &cause);
}

bool merges_note_ddl(struct catalog *catalog, struct slice database, struct slice name, struct binlog_offset at)
{
    const struct truncations *truncations = &catalog->truncations;
    forget_if_passed(catalog, at);
    for (const struct table_name *known = truncations->at; known < truncations->at + truncations->count; known++) {
        if (catalog_names_table(catalog, database, name, known)) {
            invalidate_parts(catalog, known);
            return true;
        }
    }
    return false;
}

bool merges_resolve(struct catalog *catalog, struct sql *sql, struct error *error)
{
    struct truncations *truncations = &catalog->truncations;
    if (truncations->answered == truncations->count)
        return true;
    for (size_t i = truncations->answered; i < truncations->count; i++) {
        const struct table_name *table = &truncations->at[i];
        enum table_kind kind;
        if (!schema_find_kind(sql, table->database, table->name, &kind, error))
            return false;
        if (kind == TABLE_NONE || kind == TABLE_MERGE || kind == TABLE_LOCKED)
            invalidate_parts(catalog, table);
    }
    struct binlog_offset end;
    if (!server_end_offset(sql, &end, error))
        return false;
    truncations->answered = truncations->count;
    truncations->answered_at = end;
    return true;
}

bool merges_are_open(const struct catalog *catalog, const struct watched *watched, struct binlog_offset at)
{
    return offset_before(at, catalog->truncations.answered_at) && watched_is_mergeable(watched);
}

void merges_forget(struct catalog *catalog)
{
    struct truncations *truncations = &catalog->truncations;
    for (size_t i = 0; i < truncations->count; i++)
        table_name_free(&truncations->at[i]);
    free(truncations->at);
    *truncations = (struct truncations){.answered_at = truncations->answered_at};
}
