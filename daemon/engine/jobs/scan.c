#include "engine/jobs/scan.h"

#include "base/clock.h"
#include "engine/jobs/queries.h"
#include "source/select.h"

enum { FIRST_ROWS = 256, MOST_ROWS = 32768, CHUNK_BYTES = 8 << 20, CHUNK_MS = 250 };

struct reading {
    const struct plan *plan;
    const struct sink *sink;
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
    *selection = (struct selection){plan->table, &plan->used_columns, plan->where ? plan->where->sql.data : NULL, visit,
                                    reading};
    return !sink->begin_read || sink->begin_read(sink->context) || FAIL(error, "the read was cancelled");
}

bool scan_chunk(struct scan *scan, struct sql *sql, size_t most_rows, const struct sink *sink, struct error *error)
{
    struct reading reading = {.plan = scan->plan, .sink = sink};
    struct selection selection;
    size_t limit = scan->limit ? scan->limit : FIRST_ROWS;
    limit = limit < most_rows ? limit : most_rows;
    int64_t began_ms = clock_ms();
    bool read = scan->plan->watches ? querier_list_keys(&(struct querier){scan->plan, sql, sink, error}, limit,
                                                        &scan->cursor, &reading.rows)
                                    : begin(&reading, &selection, error) &&
                                          select_chunk(sql, &selection, scan->plan->order, limit, &scan->cursor, error);
    renderer_free(&reading.renderer);
    int64_t took_ms = clock_ms() - began_ms;
    if (reading.bytes > CHUNK_BYTES || took_ms > 4 * CHUNK_MS)
        scan->limit = (limit + 1) / 2;
    else
        scan->limit = reading.bytes < CHUNK_BYTES / 2 && took_ms < CHUNK_MS && limit < MOST_ROWS ? limit * 2 : limit;
    scan->rows = reading.rows;
    scan->finished = read && scan->cursor.size == 0;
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
