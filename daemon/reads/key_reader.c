#include "reads/key_reader.h"

#include "base/alloc.h"
#include "cache/browse.h"
#include "reads/queries.h"
#include "source/select.h"

enum { KEYS_PER_SELECT = 500, BYTES_PER_SELECT = 128 << 10, BYTES_PER_SCAN = 8 << 20 };

struct wanted {
    struct slice key; /* first, so that a slice can stand in for one in a comparison */
    uint64_t cached;
    bool answered;
};

struct run {
    const struct sink *rows; /* takes the effects of wanted rows, and runs any queries among them */
    const struct sink *results;
    struct wanted *keys; /* sorted, each once */
    size_t count;
};

void key_reader_add(struct key_reader *reader, struct slice key, const struct slice *tuple, uint64_t cached)
{
    struct buf parsed = {0};
    if (!tuple && !reader->plan->reversible)
        reader->needs_scan = true;
    else if (!tuple && !tuple_of_key(reader->plan, key, &parsed))
        parsed.size = 0;
    effect_append(&reader->wanted, &(struct effect){.key = key, .value = tuple ? *tuple : buf_slice(&parsed)});
    buf_add(&reader->digests, &cached, sizeof cached);
    reader->count++;
    buf_free(&parsed);
}

bool key_reader_is_full(const struct key_reader *reader)
{
    if (reader->needs_scan)
        return reader->wanted.size >= BYTES_PER_SCAN;
    return reader->count >= KEYS_PER_SELECT || reader->wanted.size >= BYTES_PER_SELECT;
}

static void sort_keys(const struct key_reader *reader, struct run *run)
{
    struct effect effect;
    size_t count = 0;
    run->keys = xcalloc(reader->count, sizeof *run->keys);
    for (struct slice rest = buf_slice(&reader->wanted); effect_next(&rest, &effect); count++) {
        run->keys[count].key = effect.key;
        memcpy(&run->keys[count].cached, reader->digests.data + count * sizeof(uint64_t), sizeof(uint64_t));
    }
    qsort(run->keys, count, sizeof *run->keys, slice_compare_at);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !slice_equal(run->keys[i].key, run->keys[run->count - 1].key))
            run->keys[run->count++] = run->keys[i];
}

static bool begin_read(void *context)
{
    const struct sink *sink = ((struct run *)context)->results;
    return !sink->begin_read || sink->begin_read(sink->context);
}

static struct wanted *find(const struct run *run, struct slice key)
{
    return bsearch(&key, run->keys, run->count, sizeof *run->keys, slice_compare_at);
}

/* A collation can match a row whose key was not asked for. */
static bool emit_if_wanted(void *context, const struct effect *effect, const struct value *row)
{
    struct run *run = context;
    struct wanted *wanted = find(run, effect->key);
    if (!wanted || wanted->answered)
        return true;
    wanted->answered = true;
    return run->rows->emit(run->rows->context, effect, row);
}

static bool emit_if_different(void *context, const struct effect *effect, const struct value *row)
{
    struct run *run = context;
    const struct wanted *wanted = find(run, effect->key);
    return (wanted && wanted->cached && effect_has_value(effect) && wanted->cached == browse_digest(effect)) ||
           run->results->emit(run->results->context, effect, row);
}

static bool read_by_keys(const struct key_reader *reader, struct sql *sql, const struct sink *sink, struct error *error)
{
    struct buf tuples = {0};
    struct effect wanted;
    for (struct slice rest = buf_slice(&reader->wanted); effect_next(&rest, &wanted);)
        tuple_add(&tuples, wanted.value);
    bool read = scan_keys(reader->plan, sql, buf_slice(&tuples), sink, error);
    buf_free(&tuples);
    return read;
}

static bool ask_each(const struct key_reader *reader, const struct sink *sink)
{
    bool going = true;
    struct effect wanted;
    for (struct slice rest = buf_slice(&reader->wanted); going && effect_next(&rest, &wanted);) {
        wanted.op = EFFECT_QUERY;
        going = sink->emit(sink->context, &wanted, NULL);
    }
    return going;
}

static bool read_rows(struct key_reader *reader, struct sql *sql, const struct sink *sink, struct error *error)
{
    if (reader->may_be_empty && !reader->plan->watches) {
        if (!(sink->begin_read(sink->context) || FAIL(error, "the read was cancelled")) ||
            !select_is_empty(sql, reader->plan->table, &reader->may_be_empty, error))
            return false;
        if (reader->may_be_empty)
            return true;
    }
    if (reader->needs_scan)
        return scan_all(reader->plan, reader->spool_directory, sql, sink, error);
    return reader->plan->watches ? ask_each(reader, sink) : read_by_keys(reader, sql, sink, error);
}

bool key_reader_run(struct key_reader *reader, struct sql *sql, const struct sink *sink, struct error *error)
{
    struct run run = {.results = sink};
    struct sink different = {begin_read, emit_if_different, &run};
    struct querier querier = {reader->plan, sql, &different, error};
    struct sink queries = querier_sink(&querier);
    run.rows = &queries;
    sort_keys(reader, &run);
    bool going = read_rows(reader, sql, &(struct sink){begin_read, emit_if_wanted, &run}, error);
    for (size_t i = 0; going && i < run.count; i++) {
        struct effect removal = {EFFECT_DELETE, {reader->plan->rule->index}, .key = run.keys[i].key};
        going =
            run.keys[i].answered || sink->emit(sink->context, &removal, NULL) || FAIL(error, "the read was cancelled");
    }
    free(run.keys);
    if (going)
        key_reader_free(reader);
    return going;
}

void key_reader_free(struct key_reader *reader)
{
    buf_free(&reader->wanted);
    buf_free(&reader->digests);
    *reader = (struct key_reader){reader->plan, reader->spool_directory, .may_be_empty = reader->may_be_empty};
}
