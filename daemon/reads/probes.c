#include "reads/probes.h"

#include "base/alloc.h"
#include "cache/fetch_share.h"
#include "reads/key_reader.h"

/* One allocation holds the key and then the tuple. */
static struct probe copy_of(const struct probe *probe)
{
    struct probe copy = *probe;
    char *bytes = xcalloc(probe->key.size + probe->tuple.size, 1);
    memcpy(bytes, probe->key.data, probe->key.size);
    if (probe->tuple.size > 0)
        memcpy(bytes + probe->key.size, probe->tuple.data, probe->tuple.size);
    copy.key.data = bytes;
    copy.tuple.data = bytes + probe->key.size;
    return copy;
}

void probes_add(struct probes *probes, const struct probe *probe)
{
    *APPEND(probes->at, probes->count) = copy_of(probe);
}

void probes_replace(struct probes *probes, size_t index, const struct probe *probe)
{
    free((char *)probes->at[index].key.data);
    probes->at[index] = copy_of(probe);
}

void probes_free(struct probes *probes)
{
    for (size_t i = 0; i < probes->count; i++)
        free((char *)probes->at[i].key.data);
    free(probes->at);
    *probes = (struct probes){0};
}

uint64_t probe_expectation(const struct effect *effect)
{
    return effect->op == EFFECT_SET || effect->op == EFFECT_REPLACE ? browse_digest(effect) : 0;
}

void probes_sort(struct probes *probes)
{
    size_t kept = 0;
    if (probes->count > 0)
        qsort(probes->at, probes->count, sizeof *probes->at, slice_compare_at);
    for (size_t i = 0; i < probes->count; i++) {
        if (kept > 0 && slice_equal(probes->at[i].key, probes->at[kept - 1].key))
            free((char *)probes->at[i].key.data);
        else
            probes->at[kept++] = probes->at[i];
    }
    probes->count = kept;
}

static bool note_expected(void *context, const struct effect *effect, const struct value *row)
{
    struct probes *probes = context;
    struct probe *probe = bsearch(&effect->key, probes->at, probes->count, sizeof *probe, slice_compare_at);
    probe->has_row = row != NULL;
    probe->expected = probe_expectation(effect);
    return effect->op != EFFECT_QUERY;
}

bool probes_read_database(struct probes *probes, const struct plan *plan, struct sql *sql, struct error *error)
{
    struct key_reader reader = {.plan = plan};
    bool read = true;
    probes_sort(probes);
    for (size_t i = 0; read && i < probes->count; i++) {
        const struct probe *probe = &probes->at[i];
        key_reader_add(&reader, probe->key, probe->tuple.size ? &probe->tuple : NULL, 0);
        if (key_reader_is_full(&reader) || i + 1 == probes->count)
            read = key_reader_run(&reader, sql, &(struct sink){NULL, note_expected, probes}, error);
    }
    key_reader_free(&reader);
    return read;
}

static void note_cached(void *context, size_t index, uint64_t digest, uint64_t version)
{
    struct probe *probe = &((struct probes *)context)->at[index];
    probe->cached = digest;
    probe->version = version;
}

static struct slice *keys_of(const struct probes *probes)
{
    struct slice *keys = xcalloc(probes->count, sizeof *keys);
    for (size_t i = 0; i < probes->count; i++)
        keys[i] = probes->at[i].key;
    return keys;
}

static bool fetch_from_homes(struct cache_server server, const struct fetch *fetch, struct error *error)
{
    size_t count = cache_server_count(server.setup->config);
    struct fetch_share *shares = xcalloc(count, sizeof *shares);
    bool read = true;
    for (size_t i = 0; i < count; i++)
        fetch_share_init(&shares[i], fetch);
    for (size_t i = 0; i < fetch->count; i++)
        fetch_share_add(&shares[cache_home(server, fetch->keys[i])], i, fetch->keys[i]);
    for (size_t i = 0; i < count; i++) {
        read = read && (shares[i].part.count == 0 ||
                        browse_fetch((struct cache_server){server.setup, i}, &shares[i].part, error));
        fetch_share_free(&shares[i]);
    }
    free(shares);
    return read;
}

bool probes_read_cache(struct probes *probes, const struct plan *plan, struct cache_server server, struct error *error)
{
    struct slice *keys = keys_of(probes);
    for (size_t i = 0; i < probes->count; i++)
        probes->at[i].cached = probes->at[i].version = 0;
    bool read = fetch_from_homes(
        server, &(struct fetch){keys, probes->count, rule_encoding(plan->rule), note_cached, .context = probes}, error);
    free(keys);
    return read;
}

bool probes_delete(const struct probes *probes, struct cache_server server, struct error *error)
{
    struct slice *keys = keys_of(probes);
    bool deleted = browse_delete(server, keys, probes->count, error);
    free(keys);
    return deleted;
}
