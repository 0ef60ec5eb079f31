#include <inttypes.h>

#include "admin/pages.h"
#include "base/alloc.h"

static void add_sample(struct buf *out, const struct sample *sample, int64_t now_ms)
{
    const int64_t fields[] = {now_ms - sample->ended_ms,
                              sample->ended_ms - sample->began_ms,
                              (int64_t)sample->rows,
                              (int64_t)sample->effects,
                              sample->lag_ms,
                              sample->latency_us,
                              sample->interrupted};
    for (size_t i = 0; i < COUNT(fields); i++) {
        buf_add_char(out, i ? ',' : '[');
        buf_add_int(out, fields[i]);
    }
    buf_add_char(out, ']');
}

bool page_history(const struct status *status, struct buf *out)
{
    const struct histories *histories = &status->histories;
    buf_add_text(out, "{\"fields\":[\"age_ms\",\"length_ms\",\"rows\",\"effects\",\"lag_ms\",\"latency_us\","
                      "\"interrupted\"],\"spans\":[");
    for (size_t span = 0; span < HISTORY_SPANS; span++) {
        const struct sample *sample;
        buf_printf(out, "%s{\"length_ms\":%" PRId64 ",\"samples\":[", span ? "," : "",
                   HISTORY_STEPS_MS[span] * HISTORY_SAMPLES);
        for (size_t i = 0; (sample = history_at(&histories->spans[span], i)); i++) {
            buf_add_text(out, i ? "," : "");
            add_sample(out, sample, histories->ticked_ms);
        }
        buf_add_text(out, "]}");
    }
    buf_add_text(out, "]}\n");
    return true;
}
