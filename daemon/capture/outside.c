/* Events that the binlog does not show: a restart or a change of server, a dump's load, and a reload of the rules. */
#include "capture/state.h"

void capture_invalidate_all(struct capture *capture, const struct resync_cause *cause)
{
    catalog_invalidate_all(&capture->catalog, cause);
    capture_want_refresh(capture);
    status_copy_tables(capture);
}

bool capture_invalidate_table(struct capture *capture, struct slice database, struct slice name,
                              const struct resync_cause *cause)
{
    struct watched *watched = catalog_find(&capture->catalog, database, name);
    if (watched)
        catalog_invalidate(&capture->catalog, watched, cause);
    else if (!catalog_note_candidate(&capture->catalog, database, name))
        return false;
    capture_want_refresh(capture);
    return true;
}

struct streamed_ddl capture_last_ddl(const struct capture *capture, struct slice database, struct slice name)
{
    const struct watched *watched = catalog_find(&capture->catalog, database, name);
    return watched ? watched->last_ddl : (struct streamed_ddl){0};
}

void capture_note_server_restart(struct capture *capture, bool is_clean)
{
    capture->server_crashed = capture->server_crashed || !is_clean;
    capture->server_restarted = true;
    for (size_t i = 0; i < capture->catalog.table_count; i++) /* the checkpoint must forget the volatile ones */
        catalog_make_dirty(&capture->catalog, capture->catalog.tables[i]);
    capture_want_refresh(capture);
    status_copy_tables(capture);
}

void capture_update_rules(struct capture *capture, bool added)
{
    catalog_unwatch_retired(&capture->catalog);
    capture->catalog.lacks_tables = true;
    if (added)
        transaction_invalidate_prepared(&capture->transaction);
    definitions_adopt_rules(capture);
}

static void carry_offset(struct binlog_offset *offset, struct binlog_offset saved, struct binlog_offset end)
{
    *offset = offset_before(saved, *offset) ? end : (struct binlog_offset){0};
}

/* A replica that has ever restarted has lost the rows of its MEMORY tables, so the change counts as a restart too. */
void capture_change_server(struct capture *capture, struct binlog_offset saved, struct binlog_offset end)
{
    struct catalog *catalog = &capture->catalog;
    for (size_t i = 0; i < catalog->table_count; i++) {
        struct watched *watched = catalog->tables[i];
        carry_offset(&watched->proven_from, saved, end);
        carry_offset(&watched->alteration.read_at, saved, end);
        carry_offset(&watched->alteration.compared_from, saved, end);
        catalog_make_stale(catalog, watched);
    }
    carry_offset(&catalog->truncations.answered_at, saved, end);
    catalog->lacks_tables = true;
    capture_note_server_restart(capture, true);
}
