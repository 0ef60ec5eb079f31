#include "admin/exposition.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/encode.h"
#include "base/printable.h"

#define PREFIX "stoker_"

struct metric {
    const char *name;
    struct buf text;
};

/* With no control characters left, JSON's escapes are Prometheus's. */
void exposition_label(struct exposition *page, const char *name, const char *value)
{
    struct buf text = {0};
    printable_line(&text, slice_of(value));
    buf_add_text(&page->labels, page->labels.size ? "," : "");
    buf_add_text(&page->labels, name);
    buf_add_char(&page->labels, '=');
    encode_json(&page->labels, buf_slice(&text));
    buf_free(&text);
}

void exposition_clear_labels(struct exposition *page)
{
    page->labels.size = 0;
}

static struct buf *text_of(struct exposition *page, const char *name, const char *help, const char *type)
{
    for (size_t i = page->count; i-- > 0;)
        if (strcmp(page->metrics[i].name, name) == 0)
            return &page->metrics[i].text;
    struct metric *metric = APPEND(page->metrics, page->count);
    *metric = (struct metric){.name = name};
    buf_printf(&metric->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
    return &metric->text;
}

/* Most values are whole numbers, for which printf is needlessly slow. */
static void add_value(struct buf *out, double value)
{
    if (value >= 0 && value < 1e18 && value == (double)(uint64_t)value)
        buf_add_uint(out, (uint64_t)value);
    else
        buf_printf(out, "%.15g", value);
}

void expose(struct exposition *page, const char *name, const char *help, double value)
{
    struct buf *out = text_of(page, name, help, strstr(name, "_total") ? "counter" : "gauge");
    buf_add_text(out, PREFIX);
    buf_add_text(out, name);
    buf_add_text(out, page->labels.size ? "{" : "");
    buf_add_slice(out, buf_slice(&page->labels));
    buf_add_text(out, page->labels.size ? "} " : " ");
    add_value(out, value);
    buf_add_char(out, '\n');
}

void expose_histogram(struct exposition *page, const char *name, const char *help, const double *bounds,
                      size_t bound_count, const uint64_t *counts, double sum)
{
    struct buf *out = text_of(page, name, help, "histogram");
    uint64_t count = 0;
    for (size_t i = 0; i < bound_count; i++)
        buf_printf(out, PREFIX "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, bounds[i], count += counts[i]);
    count += counts[bound_count];
    buf_printf(out, PREFIX "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buf_printf(out, PREFIX "%s_sum %.15g\n" PREFIX "%s_count %" PRIu64 "\n", name, sum, name, count);
}

void exposition_finish(struct exposition *page, struct buf *out)
{
    for (size_t i = 0; i < page->count; i++) {
        buf_add_slice(out, buf_slice(&page->metrics[i].text));
        buf_free(&page->metrics[i].text);
    }
    free(page->metrics);
    buf_free(&page->labels);
}
