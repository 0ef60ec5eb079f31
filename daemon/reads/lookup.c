#include "reads/lookup.h"

#include "base/alloc.h"
#include "reads/queries.h"

enum { KEYS_PER_SELECT = 500, BYTES_PER_SELECT = 128 << 10, BYTES_PER_SCAN = 8 << 20 };

struct wanted {
    struct slice key; /* first, so that a slice can stand in for one in a comparison */
    bool answered;
};

struct run {
    const struct sink *sink;
    struct wanted *keys; /* sorted, each once */
    size_t count;
};

void lookup_add(struct lookup *lookup, struct slice key, const struct slice *tuple)
{
    struct buf parsed = {0};
    if (!tuple && !lookup->plan->reversible)
        lookup->needs_scan = true;
    else if (!tuple && !tuple_of_key(lookup->plan, key, &parsed))
        parsed.size = 0;
    effect_append(&lookup->wanted, &(struct effect){.key = key, .value = tuple ? *tuple : buf_slice(&parsed)});
    lookup->count++;
    buf_free(&parsed);
}

bool lookup_full(const struct lookup *lookup)
{
    if (lookup->needs_scan)
        return lookup->wanted.size >= BYTES_PER_SCAN;
    return lookup->count >= KEYS_PER_SELECT || lookup->wanted.size >= BYTES_PER_SELECT;
}

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void sort_keys(const struct lookup *lookup, struct run *run)
{
    struct effect effect;
    size_t count = 0;
    run->keys = xcalloc(lookup->count, sizeof *run->keys);
    for (struct slice rest = buf_slice(&lookup->wanted); effect_next(&rest, &effect);)
        run->keys[count++].key = effect.key;
    qsort(run->keys, count, sizeof *run->keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !slice_equal(run->keys[i].key, run->keys[run->count - 1].key))
            run->keys[run->count++] = run->keys[i];
}

static bool begin_read(void *context)
{
    const struct sink *sink = ((struct run *)context)->sink;
    return !sink->begin_read || sink->begin_read(sink->context);
}

/* A collation can match a row whose key was not asked for. */
static bool emit_if_wanted(void *context, const struct effect *effect, const struct value *row)
{
    struct run *run = context;
    struct wanted *wanted = bsearch(&effect->key, run->keys, run->count, sizeof *run->keys, compare_keys);
    if (!wanted || wanted->answered)
        return true;
    wanted->answered = true;
    return run->sink->emit(run->sink->context, effect, row);
}

static bool read_by_keys(const struct lookup *lookup, struct sql *sql, const struct sink *sink, struct error *error)
{
    struct buf tuples = {0};
    struct effect wanted;
    for (struct slice rest = buf_slice(&lookup->wanted); effect_next(&rest, &wanted);)
        tuple_add(&tuples, wanted.value);
    bool read = scan_keys(lookup->plan, sql, buf_slice(&tuples), sink, error);
    buf_free(&tuples);
    return read;
}

static bool ask_each(const struct lookup *lookup, const struct sink *sink)
{
    bool going = true;
    struct effect wanted;
    for (struct slice rest = buf_slice(&lookup->wanted); going && effect_next(&rest, &wanted);) {
        wanted.op = EFFECT_QUERY;
        going = sink->emit(sink->context, &wanted, NULL);
    }
    return going;
}

static bool read_rows(const struct lookup *lookup, struct sql *sql, const struct sink *sink, struct error *error)
{
    if (!lookup->needs_scan)
        return lookup->plan->watches ? ask_each(lookup, sink) : read_by_keys(lookup, sql, sink, error);
    struct scan scan = {.plan = lookup->plan, .spool_directory = lookup->spool_directory};
    bool read = true;
    while (read && !scan.finished)
        read = scan_chunk(&scan, sql, SIZE_MAX, sink, error);
    scan_free(&scan);
    return read;
}

bool lookup_run(struct lookup *lookup, struct sql *sql, const struct sink *sink, struct error *error)
{
    struct querier querier = {lookup->plan, sql, sink, error};
    struct sink queries = querier_sink(&querier);
    struct run run = {.sink = lookup->plan->watches ? &queries : sink};
    sort_keys(lookup, &run);
    bool going = read_rows(lookup, sql, &(struct sink){begin_read, emit_if_wanted, &run}, error);
    for (size_t i = 0; going && i < run.count; i++) {
        struct effect removal = {.op = EFFECT_DELETE, .origin = lookup->plan->rule->index, .key = run.keys[i].key};
        going =
            run.keys[i].answered || sink->emit(sink->context, &removal, NULL) || FAIL(error, "the read was cancelled");
    }
    free(run.keys);
    if (going)
        lookup_free(lookup);
    return going;
}

void lookup_free(struct lookup *lookup)
{
    buf_free(&lookup->wanted);
    *lookup = (struct lookup){lookup->plan, .spool_directory = lookup->spool_directory};
}
