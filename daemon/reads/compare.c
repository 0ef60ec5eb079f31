#include "reads/compare.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/spool.h"
#include "core/checkpoint.h"
#include "core/shortened.h"
#include "reads/key_list.h"
#include "reads/listing.h"
#include "rules/effects.h"

enum { BATCH_KEYS = 4096, SCANNED_BATCH_KEYS = 1 << 17, MAX_SUSPECTS = 1 << 18, CONFIRMATIONS = 2 };

/* Waits for the daemon, then drops each suspect whose row or cached value has changed meanwhile. */
static bool confirm(struct comparison *c, struct error *error)
{
    unsigned pending_flags =
        SAVED_RESYNC_PENDING | (c->seeks_missing ? SAVED_PREFILL_PENDING | SAVED_PREFILL_BEGUN : 0);
    struct probes again = {0}, kept = {0};
    probes_sort(&c->suspects);
    for (size_t i = 0; i < c->suspects.count; i++)
        probes_add(&again, &c->suspects.at[i]);
    bool read = barrier_wait(c->barrier, c->source, c->sql,
                             rule_fingerprint_in(c->plan->rule, c->server.setup->fingerprint), pending_flags, error) &&
                probes_read_database(&again, c->plan, c->sql, error) &&
                probes_read_cache(&again, c->plan, c->server, error);
    for (size_t i = 0; read && i < again.count; i++) {
        const struct probe *was = &c->suspects.at[i], *is = &again.at[i];
        if (is->expected == was->expected && is->has_row == was->has_row && is->cached == was->cached &&
            is->version == was->version)
            probes_add(&kept, is);
    }
    probes_free(&again);
    probes_free(&c->suspects);
    c->suspects = kept;
    return read;
}

struct census {
    const struct probes *members;
    struct probes of_cached;
};

static void note_structure(void *context, size_t index, uint64_t digest, uint64_t version)
{
    struct census *census = context;
    (void)digest, (void)version;
    probes_add(&census->of_cached, &census->members->at[index]);
}

/*
 * Counts the missing members whose structure is there, which Redis shows by refusing to read it as a string. They are
 * confirmed once more, as the structure may have been rebuilt only just now.
 */
static bool count_partial(struct comparison *c, struct error *error)
{
    struct census census = {&c->suspects, {0}};
    struct slice *keys = xcalloc(c->suspects.count, sizeof *keys);
    for (size_t i = 0; i < c->suspects.count; i++)
        keys[i] = member_split(c->suspects.at[i].key).key;
    bool read = browse_fetch(
        c->server, &(struct fetch){keys, c->suspects.count, ENCODING_TEXT, note_structure, .context = &census}, error);
    free(keys);
    probes_free(&c->suspects);
    c->suspects = census.of_cached;
    read = read && (c->suspects.count == 0 || confirm(c, error));
    c->tally.partial += read ? c->suspects.count : 0;
    return read;
}

static bool repair(struct comparison *c, struct error *error)
{
    c->tally.repaired += c->suspects.count;
    return probes_delete(&c->suspects, c->server, error);
}

static bool settle_suspects(struct comparison *c, struct error *error)
{
    bool going = true;
    for (int round = 0; going && round < CONFIRMATIONS && c->suspects.count > 0; round++)
        going = confirm(c, error);
    for (size_t i = 0; going && i < c->suspects.count; i++) {
        const struct probe *probe = &c->suspects.at[i];
        ++*(!probe->cached ? &c->tally.missing : probe->expected ? &c->tally.stale : &c->tally.orphaned);
        c->tally.checked += !probe->cached;
        if (c->convict)
            c->convict(c->context, probe);
    }
    if (going && c->seeks_missing && c->plan->pattern->structure && c->suspects.count > 0)
        going = count_partial(c, error);
    going = going && (!c->repairs || c->seeks_missing || c->suspects.count == 0 || repair(c, error));
    probes_free(&c->suspects);
    return going;
}

/* A scan for missing keys meets the cached ones too. Those that are right then need no second read of their rows. */
static void note_if_right(struct comparison *c, const struct probe *probe)
{
    if (probe->cached != probe->expected || c->sample || c->right.hashes.size >= key_hashes_limit(c->barrier->config))
        return;
    key_hashes_add(&c->right, probe->key, cache_home(c->server, probe->key));
    c->tally.checked++;
}

/* Compares the batch, whose expected values have been read, with the cache. */
static bool examine(struct comparison *c, struct error *error)
{
    bool read = probes_read_cache(&c->batch, c->plan, c->server, error);
    for (size_t i = 0; read && i < c->batch.count; i++) {
        const struct probe *probe = &c->batch.at[i];
        if (c->seeks_missing && probe->cached)
            note_if_right(c, probe);
        if (c->seeks_missing != !probe->cached)
            continue;
        c->tally.checked += !c->seeks_missing;
        if (c->suspects_key ? c->suspects_key(c->context, probe) : probe->cached != probe->expected)
            probes_add(&c->suspects, probe);
    }
    probes_free(&c->batch);
    if (c->show)
        c->show(c->context, c);
    return read && (c->suspects.count < MAX_SUSPECTS || settle_suspects(c, error));
}

static bool finish(struct comparison *c, bool going, struct error *error)
{
    going = going && settle_suspects(c, error);
    probes_free(&c->batch);
    probes_free(&c->suspects);
    return going;
}

static bool examine_listed(struct comparison *c)
{
    return probes_read_database(&c->batch, c->plan, c->sql, c->error) && examine(c, c->error);
}

/* The application looks for a key only on its own server. One search for missing keys serves all of a pool. */
static bool is_to_check(const struct comparison *c, struct slice key)
{
    const struct cache_config *config = c->server.setup->config;
    return cache_key_fits(config, key) &&
           (c->seeks_missing ||
            (cache_home(c->server, key) == c->server.index && !key_hashes_have(&c->right, key, c->server.index))) &&
           !pattern_disowns(c->plan->pattern, key) &&
           (!cache_can(config)->has_structures || member_is_sound(key, c->plan->pattern->structure));
}

struct selection {
    struct comparison *comparison;
    bool has_shortened; /* the listing had shortened keys, which only their rows can lead to */
};

static bool wants_members(void *context, struct slice key, enum structure structure)
{
    return pattern_lies_in(((struct selection *)context)->comparison->plan->pattern, key, structure);
}

/* A sample is drawn by reservoir sampling as the keys are listed, so none of them is spooled. */
static bool select_key(void *context, struct slice key)
{
    struct selection *selection = context;
    struct comparison *c = selection->comparison;
    if (shortened_matches(c->server.setup->config, c->plan->pattern, key)) {
        selection->has_shortened = true;
        return false;
    }
    bool matches = pattern_match(c->plan->pattern, key, NULL) && is_to_check(c, key);
    if (!matches || c->sample == 0)
        return matches;
    uint64_t place = ++c->listed <= c->sample ? 0 : random_below((uint32_t)c->listed);
    if (c->listed <= c->sample)
        probes_add(&c->batch, &(struct probe){.key = key});
    else if (place < c->sample)
        probes_replace(&c->batch, place, &(struct probe){.key = key});
    return false;
}

static bool visit_key(void *context, struct slice key)
{
    struct comparison *c = ((struct selection *)context)->comparison;
    probes_add(&c->batch, &(struct probe){.key = key});
    return c->batch.count < (c->plan->reversible ? BATCH_KEYS : SCANNED_BATCH_KEYS) || examine_listed(c);
}

static bool visit_row(void *context, const struct effect *effect, const struct value *row)
{
    struct comparison *c = context;
    struct buf tuple = {0};
    if (effect->op == EFFECT_QUERY)
        buf_add_slice(&tuple, effect->value);
    else if (!c->plan->watches)
        tuple_of_row(c->plan, row, &tuple);
    if (is_to_check(c, effect->key))
        probes_add(&c->batch, &(struct probe){effect->key, buf_slice(&tuple), .expected = probe_expectation(effect),
                                              .has_row = true});
    buf_free(&tuple);
    return true;
}

static bool visit_row_of_long_key(void *context, const struct effect *effect, const struct value *row)
{
    const struct cache_config *config = ((struct comparison *)context)->server.setup->config;
    return config->prefix.size + effect->key.size <= MEMCACHED_LONGEST_KEY || visit_row(context, effect, row);
}

/* The plan whose rows have keys of the rule; NULL if there is none. A few are cheapest to find in a bound table. */
static const struct plan *find_rows(const struct comparison *c, bool wants_all)
{
    const struct plan *plan = c->plan;
    if (!plan->watches || (wants_all && key_list_exists(plan)))
        return plan;
    for (size_t i = 0; i < plan->watch_count; i++)
        if (plan->watches[i]->pattern && plan->watches[i]->order && plan->key_columns.count > 0)
            return plan->watches[i];
    return key_list_exists(plan) ? plan : NULL;
}

/* Reads `count` rows, or if that is 0 all, from the cursor on. The sink adds their keys to the batch. */
static bool scan_and_compare(struct comparison *c, size_t count, struct buf *cursor, const struct sink *sink,
                             struct error *error)
{
    const struct plan *plan = find_rows(c, count == 0 || c->seeks_missing);
    struct scan scan = {plan, *cursor, .extent = count ? SCAN_RANDOM_SAMPLE : SCAN_ALL,
                        .limit = count < BATCH_KEYS ? count : BATCH_KEYS, .finished = !plan};
    bool going = true;
    for (size_t left = count ? count : SIZE_MAX; going && !scan.finished && left > 0; left -= scan.rows)
        going = scan_chunk(&scan, c->sql, left < BATCH_KEYS ? left : BATCH_KEYS, sink, error) &&
                (!c->plan->watches || probes_read_database(&c->batch, c->plan, c->sql, error)) && examine(c, error);
    *cursor = scan.cursor;
    scan.cursor = (struct buf){0};
    scan_free(&scan);
    return finish(c, going, error);
}

static bool compare_rows(struct comparison *c, size_t count, struct buf *cursor, struct error *error)
{
    return scan_and_compare(c, count, cursor, &(struct sink){NULL, visit_row, c}, error);
}

/* Reads every row, or a sample of neighbours, and finds those whose keys are missing. */
static bool compare_missing(struct comparison *c, struct error *error)
{
    struct buf cursor = {0};
    c->seeks_missing = true;
    c->right.hashes.size = 0;
    bool compared = compare_rows(c, c->sample, &cursor, error);
    key_hashes_sort(&c->right);
    buf_free(&cursor);
    return compared;
}

bool compare_server(struct comparison *c, size_t count, struct buf *cursor, struct error *error)
{
    c->seeks_missing = false;
    return compare_rows(c, count, cursor, error);
}

bool compare_keys(struct comparison *c, struct slice keys, struct error *error)
{
    c->error = error;
    for (struct slice key; tuple_next(&keys, &key);)
        if (pattern_match(c->plan->pattern, key, NULL) && is_to_check(c, key))
            probes_add(&c->batch, &(struct probe){.key = key});
    return finish(c, examine_listed(c), error);
}

/* Checks every cached key of the rule, or a random sample of them. */
static bool compare_cached(struct comparison *c, struct error *error)
{
    struct buf cursor = {0};
    bool listable;
    c->seeks_missing = false;
    c->listed = 0;
    c->error = error;
    if (!browse_can_list(c->server, &listable, error))
        return false;
    listable = listable && (c->plan->reversible || !c->plan->watches || key_list_exists(c->plan));
    c->unlisted = !listable;
    struct selection selection = {.comparison = c};
    struct listing listing = {c->server, spool_default_directory(), select_key, visit_key, wants_members, &selection};
    bool compared = listable ? finish(c, listing_run(&listing, error) && examine_listed(c), error)
                             : compare_rows(c, c->sample, &cursor, error);
    if (compared && selection.has_shortened)
        compared = scan_and_compare(c, c->sample, &cursor, &(struct sink){NULL, visit_row_of_long_key, c}, error);
    buf_free(&cursor);
    return compared;
}

/* Missing keys first, or those that a repair deletes would count as missing too. */
bool compare_cache(struct comparison *c, size_t sample, struct error *error)
{
    const struct cache_setup *setup = c->server.setup;
    bool going = true;
    c->sample = sample;
    c->right.seed = random_u32();
    for (c->server.index = 0; going && c->server.index < cache_server_count(setup->config); c->server.index++) {
        bool seeks_missing = c->plan->rule->config->prefill && (c->server.index == 0 || !setup->placement);
        going = (!seeks_missing || compare_missing(c, error)) && compare_cached(c, error);
    }
    buf_free(&c->right.hashes);
    return going;
}
