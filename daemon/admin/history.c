/* The JSON of /history, which the status page draws. A sample is an array, in the order of "fields". */
#include "admin/pages.h"
#include "base/alloc.h"
#include "base/json.h"

static void add_sample(struct buf *out, const struct sample *sample, int64_t now_ms)
{
    const int64_t fields[] = {now_ms - sample->ended_ms,
                              sample->ended_ms - sample->began_ms,
                              (int64_t)sample->rows,
                              (int64_t)sample->effects,
                              sample->lag_ms,
                              sample->latency_us,
                              sample->interrupted};
    json_begin_array(out, NULL);
    for (size_t i = 0; i < COUNT(fields); i++) {
        json_name(out, NULL);
        buf_add_int(out, fields[i]);
    }
    json_end_array(out);
}

bool page_history(const struct status *status, struct buf *out)
{
    const struct histories *histories = &status->histories;
    buf_add_text(out, "{\"fields\":[\"age_ms\",\"length_ms\",\"rows\",\"effects\",\"lag_ms\",\"latency_us\","
                      "\"interrupted\"],\"spans\":[");
    for (size_t span = 0; span < HISTORY_SPANS; span++) {
        const struct sample *sample;
        json_begin_object(out, NULL);
        json_number(out, "length_ms", (uint64_t)HISTORY_STEPS_MS[span] * HISTORY_SAMPLES);
        json_begin_array(out, "samples");
        for (size_t i = 0; (sample = history_at(&histories->spans[span], i)); i++)
            add_sample(out, sample, histories->ticked_ms);
        buf_add_text(out, "]}");
    }
    buf_add_text(out, "]}\n");
    return true;
}
