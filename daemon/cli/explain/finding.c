#include "cli/explain/finding.h"

#include "base/alloc.h"
#include "core/checkpoint.h"
#include "reads/key_reader.h"
#include "reads/probes.h"

static const struct {
    const char *name, *note;
} VERDICTS[] = {
    [VERDICT_SKIPPED] = {"skipped", "the key does not meet the rule's owns, so the rule leaves it alone"},
    [VERDICT_UNREADABLE] = {"unreadable", "an HTTP cache can be purged, but not asked"},
    [VERDICT_ABSENT] = {"absent", "not cached, which is never stale"},
    [VERDICT_CACHED] = {"cached", "the rule has no value to compare it with"},
    [VERDICT_FRESH] = {"fresh", "equal to the database"},
    [VERDICT_MISSING] = {"missing", "the rule prefills, so it was evicted, has expired, or is yet to be stored"},
    [VERDICT_STRAY] = {"stray", "the cache's client looks for it on another server; check that client is right"},
    [VERDICT_LAGGING] = {"lagging", "it differs, as it may: the value uses an ignored column or the clock"},
    [VERDICT_CHANGING] = {"changing", "it differs, but is being written; try again"},
    [VERDICT_UNREACHABLE] = {"unreachable", ""},
    [VERDICT_ORPHANED] = {"orphaned", "the database has no value for it; stoker verify --repair deletes such keys"},
    [VERDICT_STALE] = {"stale", "it differs from the database; stoker verify --repair deletes such keys"},
};

const char *verdict_name(enum verdict verdict)
{
    return VERDICTS[verdict].name;
}

static void set_verdict(struct sighting *sighting, enum verdict verdict)
{
    sighting->verdict = verdict;
    sighting->note.size = 0;
    buf_add_text(&sighting->note, VERDICTS[verdict].note);
}

static bool note_expected(void *context, const struct effect *effect, const struct value *row)
{
    struct finding *finding = context;
    (void)row;
    finding->digest = probe_expectation(effect);
    finding->ttl = effect->ttl;
    buf_add_slice(&finding->value, finding->digest ? effect->value : slice_of(""));
    return effect->op != EFFECT_QUERY;
}

static bool read_database(struct finding *finding, struct sql *sql, struct error *error)
{
    const struct subject_key *key = finding->key;
    struct key_reader reader = {.plan = key->plan};
    struct slice tuple = buf_slice(&key->tuple);
    if (!rule_stores(key->plan->rule))
        return true;
    key_reader_add(&reader, buf_slice(&key->key), tuple.size > 0 ? &tuple : NULL, 0);
    bool read = key_reader_run(&reader, sql, &(struct sink){NULL, note_expected, finding}, error);
    key_reader_free(&reader);
    return read;
}

static enum verdict compare(const struct finding *finding, uint64_t cached)
{
    const struct plan *plan = finding->key->plan;
    if (!cached)
        return finding->digest && plan->rule->config->prefill ? VERDICT_MISSING : VERDICT_ABSENT;
    if (!rule_stores(plan->rule))
        return VERDICT_CACHED;
    if (cached == finding->digest)
        return VERDICT_FRESH;
    return !finding->digest ? VERDICT_ORPHANED : plan->approximate ? VERDICT_LAGGING : VERDICT_STALE;
}

static struct sighting *add_sighting(struct finding *finding, struct cache_server server, enum verdict verdict)
{
    struct sighting *sighting = APPEND(finding->sightings, finding->sighting_count);
    *sighting = (struct sighting){server.setup->config, server.index, .holding.server = *cache_server_address(server)};
    set_verdict(sighting, verdict);
    return sighting;
}

/* A server that is not the key's own is named only if it has the key. */
static void read_server(struct finding *finding, struct cache_server server)
{
    const struct plan *plan = finding->key->plan;
    struct slice key = buf_slice(&finding->key->key);
    bool is_home = cache_home(server, key) == server.index;
    struct holding holding;
    struct error error;
    bool read = browse_read(server, key, rule_encoding(plan->rule), &holding, &error);
    if (!is_home && !(read && holding.digest)) {
        buf_free(&holding.value);
        return;
    }
    struct sighting *sighting = add_sighting(finding, server,
                                             !read      ? VERDICT_UNREACHABLE
                                             : !is_home ? VERDICT_STRAY
                                                        : compare(finding, holding.digest));
    sighting->holding = holding;
    if (!read)
        buf_printf(&sighting->note, "%s%s", error.text,
                   sighting->cache->kind == CACHE_EMBEDDED ? "; the embedded store is up only while stoker runs" : "");
    else if (pattern_disowns(plan->pattern, key))
        set_verdict(sighting, VERDICT_SKIPPED);
}

static void read_cache(struct finding *finding, const struct cache_setup *setup)
{
    const struct cache_config *cache = setup->config;
    struct slice key = buf_slice(&finding->key->key);
    struct cache_server server = {setup, 0};
    if (!cache_key_fits(cache, key) ||
        (cache_can(cache)->has_structures && !member_is_sound(key, finding->key->plan->pattern->structure))) {
        struct buf *note = &add_sighting(finding, server, VERDICT_SKIPPED)->note;
        note->size = 0;
        buf_printf(note, "the key is %s", cache_key_limits(cache));
        return;
    }
    for (; server.index < cache_server_count(cache); server.index++) {
        if (!cache_can(cache)->holds_values)
            add_sighting(finding, server, VERDICT_UNREADABLE);
        else
            read_server(finding, server);
    }
}

/* Sets `*route` to the fingerprint of a route in which the key differs, if there is any. */
static bool read_all(struct finding *finding, struct inquiry *inquiry, uint64_t *route, struct error *error)
{
    const struct rule *rule = finding->key->plan->rule;
    bool read = read_database(finding, inquiry->sql, error);
    for (size_t i = 0, seen = 0; read && i < rule->config->cache_count; i++) {
        struct cache_setup setup;
        if ((read = cache_setup_init(&setup, &inquiry->barrier.config->caches[rule->config->caches[i]], error)))
            read_cache(finding, &setup);
        for (; seen < finding->sighting_count; seen++)
            if (finding->sightings[seen].verdict >= VERDICT_ORPHANED)
                *route = rule_fingerprint_in(rule, setup.fingerprint);
        cache_setup_free(&setup);
    }
    return read;
}

static bool was_the_same(const struct finding *earlier, const struct finding *finding, const struct sighting *sighting)
{
    for (const struct sighting *was = earlier->sightings; was < earlier->sightings + earlier->sighting_count; was++)
        if (was->cache == sighting->cache && was->server == sighting->server)
            return was->holding.digest == sighting->holding.digest && earlier->digest == finding->digest;
    return false;
}

bool finding_make(struct finding *finding, const struct subject_key *key, struct inquiry *inquiry, struct error *error)
{
    uint64_t route = 0;
    *finding = (struct finding){.key = key};
    bool read = !key->plan || read_all(finding, inquiry, &route, error);
    if (!read || !route)
        return read;
    struct finding earlier = *finding;
    *finding = (struct finding){.key = key};
    read = barrier_wait(&inquiry->barrier, inquiry->server, inquiry->sql, route, SAVED_RESYNC_PENDING, error) &&
           read_all(finding, inquiry, &route, error);
    for (struct sighting *is = finding->sightings; is < finding->sightings + finding->sighting_count; is++)
        if (is->verdict >= VERDICT_ORPHANED && !was_the_same(&earlier, finding, is))
            set_verdict(is, VERDICT_CHANGING);
    finding_free(&earlier);
    return read;
}

void finding_free(struct finding *finding)
{
    for (size_t i = 0; i < finding->sighting_count; i++) {
        buf_free(&finding->sightings[i].holding.value);
        buf_free(&finding->sightings[i].note);
    }
    free(finding->sightings);
    buf_free(&finding->value);
}
