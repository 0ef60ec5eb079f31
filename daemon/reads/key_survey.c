#include "reads/key_survey.h"

#include "base/alloc.h"
#include "base/printable.h"
#include "model/tuple.h"
#include "reads/foreign_value.h"
#include "reads/key_reader.h"
#include "reads/listing.h"

enum { MAX_EXAMPLES = 3, MAX_EXAMPLE_SIZE = 40, BATCH_SIZE = 64 << 10 };

/* memcached has one type, and to delete a value is right whatever its encoding. */
bool key_survey_is_needed(const struct rule *rule, const struct cache_config *cache)
{
    const struct rule_config *config = rule_as_written(rule);
    return !config->claim_keys && config->kind != RULE_OUTBOX && !cache->proxy &&
           (cache_can(cache)->has_structures || rule_writes(rule));
}

void key_survey_add_claim(struct key_survey *survey, const struct rule *rule, const struct pattern *pattern,
                          const struct plan *plan)
{
    pattern_index_add(&survey->claim_index, pattern, (unsigned)survey->claim_count);
    *APPEND(survey->claims, survey->claim_count) = (struct claim){rule, pattern_copy(pattern), .plan = plan};
}

void key_survey_add_own(struct key_survey *survey, const struct pattern *pattern)
{
    pattern_index_add(&survey->own_index, pattern, (unsigned)survey->own_count);
    *APPEND(survey->own, survey->own_count) = pattern_copy(pattern);
}

/* Whether the pattern's rule writes or deletes this key of the server, or members in it. */
static bool touches(const struct pattern *pattern, struct slice key)
{
    return pattern_covers(pattern_of_key(pattern), key);
}

static bool is_own(struct key_survey *survey, struct slice key)
{
    const struct column_list *near = pattern_index_find(&survey->own_index, key);
    for (size_t i = 0; i < near->count; i++)
        if (touches(survey->own[near->at[i]], key))
            return true;
    return false;
}

/* A delete rule may have the keys of a rule that stores, whose own claim then decides. */
static bool may_be_foreign(const struct key_survey *survey, const struct column_list *near, const struct claim *claim,
                           struct slice key)
{
    if (claim->foreign >= MAX_EXAMPLES || !touches(claim->pattern, key))
        return false;
    for (size_t i = 0; !rule_writes(claim->rule) && i < near->count; i++)
        if (rule_writes(survey->claims[near->at[i]].rule) && touches(survey->claims[near->at[i]].pattern, key))
            return false;
    return true;
}

struct reading {
    const struct cache_config *cache;
    struct claim *claim;
    struct slice *keys;
    struct buf value;
    uint32_t flags;
    const char **suspected; /* for each key: an encoding that is foreign unless the rule's rows give it; or NULL */
};

static bool rows_give(const struct claim *claim, const char *encoding)
{
    for (struct slice rest = buf_slice(&claim->row_encodings), each; tuple_next(&rest, &each);)
        if (slice_is(each, encoding))
            return true;
    return false;
}

static void note_foreign(struct claim *claim, struct slice key, const char *encoding)
{
    if (claim->foreign == 0)
        claim->encoding = encoding;
    if (claim->foreign == MAX_EXAMPLES || !claim->encoding != !encoding)
        return;
    buf_add_text(&claim->examples, claim->foreign++ ? ", " : "");
    printable_line(&claim->examples,
                   (struct slice){key.data, key.size < MAX_EXAMPLE_SIZE ? key.size : MAX_EXAMPLE_SIZE});
    buf_add_text(&claim->examples, key.size > MAX_EXAMPLE_SIZE ? "..." : "");
}

static void judge(void *context, size_t index, uint64_t digest, uint64_t version)
{
    struct reading *reading = context;
    struct claim *claim = reading->claim;
    bool writes_strings =
        rule_writes(claim->rule) && rule_encoding(claim->rule) < ENCODING_HASH && !claim->pattern->structure;
    const char *encoding =
        writes_strings ? foreign_value(reading->cache, claim->rule->config, buf_slice(&reading->value), reading->flags)
                       : NULL;
    (void)version;
    if (encoding && claim->plan && claim->plan->action != EFFECT_DELETE &&
        value_may_be_column(reading->cache, claim->rule->config, buf_slice(&reading->value), reading->flags))
        reading->suspected[index] = encoding;
    else if (digest == DIGEST_OF_ANOTHER_TYPE || encoding)
        note_foreign(claim, member_split(reading->keys[index]).key, encoding);
    reading->value.size = 0;
}

static bool note_row(void *context, const struct effect *effect, const struct value *row)
{
    const struct reading *reading = context;
    const char *encoding = foreign_value(reading->cache, reading->claim->rule->config, effect->value, 0);
    (void)row;
    if ((effect->op == EFFECT_SET || effect->op == EFFECT_REPLACE) && encoding && !rows_give(reading->claim, encoding))
        tuple_add(&reading->claim->row_encodings, slice_of(encoding));
    return true;
}

static bool read_rows(struct key_survey *survey, struct reading *reading, struct key_reader *reader)
{
    if (!survey->sql)
        survey->sql = server_connect(survey->source, SQL_READ_TIMEOUT_S, &survey->error);
    return survey->sql && key_reader_run(reader, survey->sql, &(struct sink){NULL, note_row, reading}, &survey->error);
}

/* Only the encodings are compared, since a value of the rule's may be older than its row, or have outlived it. */
static bool judge_suspects(struct key_survey *survey, struct reading *reading, size_t count)
{
    struct claim *claim = reading->claim;
    struct key_reader reader = {claim->plan, .spool_directory = survey->spool_directory};
    bool going = true;
    for (size_t i = 0; going && i < count; i++) {
        if (reading->suspected[i] && !rows_give(claim, reading->suspected[i]))
            key_reader_add(&reader, reading->keys[i], NULL, 0);
        if (reader.count > 0 && (i + 1 == count || key_reader_is_full(&reader)))
            going = read_rows(survey, reading, &reader);
    }
    for (size_t i = 0; going && i < count; i++)
        if (reading->suspected[i] && !rows_give(claim, reading->suspected[i]))
            note_foreign(claim, reading->keys[i], reading->suspected[i]);
    key_reader_free(&reader);
    return going;
}

/* Reads the keys as the rule's own would be read, to which Redis answers that a key has another type. */
static bool read_batch(struct key_survey *survey, struct claim *claim)
{
    struct reading reading = {survey->server.setup->config, .claim = claim};
    size_t count = 0;
    for (struct slice rest = buf_slice(&claim->unread), key; tuple_next(&rest, &key);)
        *APPEND(reading.keys, count) = key;
    struct fetch fetch = {reading.keys, count,          rule_encoding(claim->rule), judge,
                          &reading,     &reading.value, .flags = &reading.flags};
    reading.suspected = xcalloc(count + 1, sizeof *reading.suspected);
    bool read =
        count == 0 || (browse_fetch(survey->server, &fetch, &survey->error) && judge_suspects(survey, &reading, count));
    free(reading.suspected);
    buf_free(&claim->unread);
    buf_free(&reading.value);
    free(reading.keys);
    return read;
}

static bool select_key(void *context, struct slice key)
{
    struct key_survey *survey = context;
    const struct column_list *near = pattern_index_find(&survey->claim_index, key);
    for (size_t i = 0; i < near->count; i++)
        if (touches(survey->claims[near->at[i]].pattern, key))
            return !is_own(survey, key);
    return false;
}

/* The type of a shared structure shows when any member is asked for, so the one with no name will do. */
static void add_unread(struct claim *claim, struct slice key)
{
    struct buf whole = {0};
    buf_add_slice(&whole, key);
    if (claim->pattern->structure)
        buf_printf(&whole, MEMBER_MARK_FORMAT, claim->pattern->structure);
    tuple_add(&claim->unread, buf_slice(&whole));
    buf_free(&whole);
}

static bool visit_key(void *context, struct slice key)
{
    struct key_survey *survey = context;
    const struct column_list *near = pattern_index_find(&survey->claim_index, key);
    for (size_t i = 0; i < near->count; i++) {
        struct claim *claim = &survey->claims[near->at[i]];
        if (may_be_foreign(survey, near, claim, key))
            add_unread(claim, key);
        if (claim->unread.size >= BATCH_SIZE && !read_batch(survey, claim))
            return false;
    }
    return true;
}

void key_survey_run(void *context)
{
    struct key_survey *survey = context;
    struct listing listing = {survey->server, survey->spool_directory, select_key, visit_key, .context = survey};
    bool listable, going = browse_can_list(survey->server, &listable, &survey->error) &&
                           (!listable || listing_run(&listing, &survey->error));
    for (size_t i = 0; going && i < survey->claim_count; i++)
        going = read_batch(survey, &survey->claims[i]);
    survey->is_complete = going;
    sql_close(survey->sql);
    survey->sql = NULL;
}

static const char *type_written(const struct claim *claim)
{
    enum structure structure = claim->pattern->structure;
    enum encoding encoding = rule_encoding(claim->rule);
    if (structure == STRUCTURE_HASH || encoding == ENCODING_HASH)
        return "hashes";
    if (structure)
        return structure == STRUCTURE_SET ? "sets" : "sorted sets";
    return encoding == ENCODING_LIST ? "lists" : "strings";
}

void key_survey_explain(const struct key_survey *survey, const struct claim *claim, struct error *error)
{
    const struct rule_config *rule = claim->rule->config;
    const char *cache = survey->server.setup->config->name;
    struct slice examples = buf_slice(&claim->examples);
    if (claim->encoding)
        error_set(error, ERROR_CONFIG,
                  "keys that fit %s in cache \"%s\" hold %s, such as %.*s, and whatever reads them would fail on this "
                  "rule's values: use a delete rule, and let the application fill them. If it does read the rule's "
                  "format, set claim_keys = true",
                  rule->key, cache, claim->encoding, SLICE_ARGS(examples));
    else
        error_set(error, ERROR_CONFIG,
                  "keys that fit %s in cache \"%s\" are not %s, such as %.*s, so they may be data that nothing can "
                  "rebuild, and this rule would delete them: give it another key. If they are only a cache of its "
                  "rows, set claim_keys = true",
                  rule->key, cache, type_written(claim), SLICE_ARGS(examples));
    error_prefix(error, "rule \"%s\"", rule->name);
}

void key_survey_free(struct key_survey *survey)
{
    for (size_t i = 0; i < survey->claim_count; i++) {
        pattern_free(survey->claims[i].pattern);
        buf_free(&survey->claims[i].examples);
        buf_free(&survey->claims[i].unread);
        buf_free(&survey->claims[i].row_encodings);
    }
    for (size_t i = 0; i < survey->own_count; i++)
        pattern_free(survey->own[i]);
    free(survey->claims);
    free(survey->own);
    pattern_index_free(&survey->claim_index);
    pattern_index_free(&survey->own_index);
    *survey = (struct key_survey){0};
}
