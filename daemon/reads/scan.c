#include "reads/scan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "reads/key_list.h"
#include "source/select.h"

enum { FIRST_ROWS = 256, MAX_ROWS = 32768, CHUNK_BYTES = 8 << 20, CHUNK_MS = 250 };
/* The server gives up on an index if a statement has so many values that their ranges outgrow its memory. */
enum { ENTRIES_PER_SELECT = 500, ENTRY_BYTES_PER_SELECT = 128 << 10 };
/* A chunk that scans the table is made as long as it safely can be: the core drops a read that takes 5 s. */
enum { FIRST_HASHED_ROWS = 8192, HASHED_CHUNK_MS = 2000 };

/* These cursors keep their place in a comment, as two numbers. */
static const char LISTED[] = "TRUE /* listed ", HASHED[] = "TRUE /* hashed ";

struct reading {
    const struct plan *plan;
    const struct sink *sink;
    /*
     * A derived watch's `where` says which rows are in a result. A search for some rows heeds it. A scan does not,
     * since the other rows have keys too, and may have been in a result.
     */
    bool is_search;
    struct renderer renderer;
    size_t rows, bytes;
};

static bool visit(void *context, const struct value *row)
{
    struct reading *reading = context;
    struct effect effect;
    reading->rows++;
    if (!row || !effect_of_row(reading->plan, row, &reading->renderer, &effect))
        return true;
    reading->bytes += effect_size(&effect);
    return reading->sink->emit(reading->sink->context, &effect, row);
}

static bool begin(struct reading *reading, struct selection *selection, struct error *error)
{
    const struct sink *sink = reading->sink;
    const struct plan *plan = reading->plan;
    const char *where = plan->where && (plan->watch->written || reading->is_search) ? plan->where->sql.data : NULL;
    *selection = (struct selection){plan->table, &plan->used_columns, where, visit, reading};
    return !sink->begin_read || sink->begin_read(sink->context) || FAIL(error, "the read was cancelled");
}

struct place {
    uint64_t at, digest;
};

/* A cursor of another kind gives the start. */
static struct place read_place(struct buf *cursor, const char *kind)
{
    struct place place = {0};
    char *rest;
    if (slice_starts(buf_slice(cursor), slice_of(kind))) {
        place.at = strtoull(buf_text(cursor) + strlen(kind), &rest, 10);
        place.digest = strtoull(rest, NULL, 10);
    }
    return place;
}

static void write_place(struct buf *cursor, const char *kind, struct place place, uint64_t end)
{
    cursor->size = 0;
    if (place.at < end)
        buf_printf(cursor, "%s%" PRIu64 " %" PRIu64 " */", kind, place.at, place.digest);
}

static bool keep_entry(void *context, struct slice entry, struct error *error)
{
    return worklist_add(context, entry, error);
}

static bool list_entries(struct scan *scan, struct sql *sql, struct error *error)
{
    struct place place = read_place(&scan->cursor, LISTED);
    scan->worklist = worklist_new(scan->spool_directory);
    return select_entries(sql, scan->plan->table, &scan->index, keep_entry, scan->worklist, error) &&
           worklist_resume(scan->worklist, place.at, place.digest, error);
}

static bool read_listed(struct scan *scan, struct sql *sql, const struct selection *selection, size_t limit,
                        struct error *error)
{
    struct worklist *list = scan->worklist;
    struct buf entries = {0};
    uint64_t end = list->taken + (limit < ENTRIES_PER_SELECT ? limit : ENTRIES_PER_SELECT);
    bool read = true;
    while (read && list->taken < end && list->taken < list->count && entries.size < ENTRY_BYTES_PER_SELECT) {
        struct slice entry;
        read = worklist_take(list, &entry, error);
        if (read)
            tuple_add(&entries, entry);
    }
    read = read && select_by_entries(sql, selection, &scan->index, buf_slice(&entries), error);
    write_place(&scan->cursor, LISTED, (struct place){list->taken, list->digest}, list->count);
    buf_free(&entries);
    return read;
}

static bool choose_hash_share(struct scan *scan, struct sql *sql, struct error *error)
{
    uint64_t count;
    bool read = select_count(sql, scan->plan->table, &count, error);
    scan->hash_share = count > FIRST_HASHED_ROWS ? FIRST_HASHED_ROWS / (double)count : 1;
    return read;
}

static bool read_hashed(struct scan *scan, struct sql *sql, const struct selection *selection, struct error *error)
{
    const uint64_t hashes = (uint64_t)UINT32_MAX + 1;
    uint64_t from = read_place(&scan->cursor, HASHED).at, to = from + 1 + (uint64_t)(scan->hash_share * (double)hashes);
    int64_t began_ms = clock_ms();
    bool read = select_by_hash(sql, selection, scan->plan->order, from, to, error);
    /* The share never shrinks, as the scan itself takes no less time for fewer rows. */
    scan->hash_share *= fmax(1, fmin(8, HASHED_CHUNK_MS / (double)(clock_ms() - began_ms + 1)));
    write_place(&scan->cursor, HASHED, (struct place){.at = to}, hashes);
    return read;
}

static bool prepare_table(struct scan *scan, struct sql *sql, struct error *error)
{
    const struct plan *plan = scan->plan;
    if (!index_choose(sql, plan->table, &plan->key_columns, &scan->index, error))
        return false;
    if (scan->extent != SCAN_ALL)
        return scan->extent == SCAN_SAMPLE || select_seek_random(sql, plan->table, &scan->index, &scan->cursor, error);
    if (scan->index.access == ACCESS_NONE)
        return choose_hash_share(scan, sql, error);
    return scan->index.access == ACCESS_ORDERED || list_entries(scan, sql, error);
}

static bool read_table(struct scan *scan, struct sql *sql, struct reading *reading, size_t limit, struct error *error)
{
    struct selection selection;
    if (!begin(reading, &selection, error))
        return false;
    if (scan->extent != SCAN_ALL || scan->index.access == ACCESS_ORDERED)
        return select_chunk(sql, &selection, &scan->index, limit, &scan->cursor, error);
    return scan->worklist ? read_listed(scan, sql, &selection, limit, error)
                          : read_hashed(scan, sql, &selection, error);
}

/* A sample lists only the keys of its next chunk. */
static bool list_keys(struct scan *scan, const struct querier *querier, size_t limit)
{
    worklist_free(scan->worklist);
    scan->worklist = worklist_new(scan->spool_directory);
    return key_list_read(querier, buf_slice(&scan->cursor), scan->extent != SCAN_ALL ? limit + 1 : 0, scan->worklist);
}

bool scan_chunk(struct scan *scan, struct sql *sql, size_t max_rows, const struct sink *sink, struct error *error)
{
    struct reading reading = {.plan = scan->plan, .sink = sink};
    struct querier querier = {scan->plan, sql, sink, error};
    size_t limit = scan->limit ? scan->limit : FIRST_ROWS;
    limit = limit < max_rows ? limit : max_rows;
    if (scan->plan->watches ? (!scan->has_begun || scan->extent != SCAN_ALL) && !list_keys(scan, &querier, limit)
                            : !scan->has_begun && !prepare_table(scan, sql, error))
        return false;
    scan->has_begun = true;
    int64_t began_ms = clock_ms();
    bool read = scan->plan->watches ? key_list_emit(&querier, scan->worklist, limit, &scan->cursor, &reading.rows)
                                    : read_table(scan, sql, &reading, limit, error);
    renderer_free(&reading.renderer);
    int64_t took_ms = clock_ms() - began_ms;
    if (reading.bytes > CHUNK_BYTES || took_ms > 4 * CHUNK_MS)
        scan->limit = (limit + 1) / 2;
    else
        scan->limit = reading.bytes < CHUNK_BYTES / 2 && took_ms < CHUNK_MS && limit < MAX_ROWS ? limit * 2 : limit;
    scan->rows = reading.rows;
    scan->finished = read && scan->cursor.size == 0;
    return read;
}

void scan_free(struct scan *scan)
{
    buf_free(&scan->cursor);
    index_free(&scan->index);
    worklist_free(scan->worklist);
}

bool scan_all(const struct plan *plan, const char *spool_directory, struct sql *sql, const struct sink *sink,
              struct error *error)
{
    struct scan scan = {.plan = plan, .spool_directory = spool_directory};
    bool read = true;
    while (read && !scan.finished)
        read = scan_chunk(&scan, sql, SIZE_MAX, sink, error);
    scan_free(&scan);
    return read;
}

bool scan_where(const struct plan *plan, struct sql *sql, struct slice condition, const struct sink *sink,
                struct error *error)
{
    struct reading reading = {.plan = plan, .sink = sink};
    struct selection selection;
    bool read = begin(&reading, &selection, error) && select_where(sql, &selection, condition, error);
    renderer_free(&reading.renderer);
    return read;
}

bool scan_values(const struct plan *plan, struct sql *sql, const struct column_list *columns, const struct index *index,
                 struct slice tuples, const struct sink *sink, struct error *error)
{
    struct reading reading = {plan, sink, .is_search = true};
    struct selection selection;
    bool read = begin(&reading, &selection, error) && select_by_values(sql, &selection, columns, index, tuples, error);
    renderer_free(&reading.renderer);
    return read;
}

bool scan_keys(const struct plan *plan, struct sql *sql, struct slice tuples, const struct sink *sink,
               struct error *error)
{
    return scan_values(plan, sql, &plan->key_columns, NULL, tuples, sink, error);
}
