#include "capture/server_change.h"

#include "capture/state.h"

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
