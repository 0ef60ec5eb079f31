#include "cli/tail/lines.h"

#include <time.h>

#include "base/json.h"
#include "cache/setup.h"
#include "capture/capture.h"
#include "cli/values.h"
#include "rules/effects.h"
#include "rules/partial_key.h"

enum { FLUSH_SIZE = 64 << 10 };

static void take_mark(struct lines *lines, const struct effect *mark)
{
    lines->table.size = 0;
    buf_printf(&lines->table, "%.*s.%.*s", SLICE_ARGS(mark->key), SLICE_ARGS(mark->value));
    lines->change = mark->ttl;
}

bool lines_want(const struct lines *lines, const struct rule_config *rule)
{
    return !lines->rule || strcmp(lines->rule, rule->name) == 0;
}

static const char *name_op(const struct rule_config *rule, enum effect_op op)
{
    static const char *const names[] = {
        [EFFECT_DELETE] = "delete", [EFFECT_SET] = "set",     [EFFECT_REPLACE] = "replace",
        [EFFECT_REREAD] = "reread", [EFFECT_QUERY] = "query", [EFFECT_LOOKUP] = "lookup"};
    return op == EFFECT_DELETE && rule->bumps ? "bump" : names[op];
}

/* Here and below, a NULL effect stands for a resync. */
static bool has_key(const struct effect *effect)
{
    return effect && effect->op != EFFECT_LOOKUP;
}

/* Lists the caches that the effect would reach, and says why any is left out. */
static void add_caches(const struct lines *lines, const struct rule_config *rule, const struct effect *effect)
{
    struct buf *out = &lines->outlet->lines;
    const struct plan *plan = has_key(effect) ? catalog_plan(lines->catalog, effect->rule.index) : NULL;
    bool disowned = plan && plan->pattern && pattern_disowns(plan->pattern, effect->key);
    const struct cache_config *unfit = NULL;
    json_begin_array(out, "caches");
    for (size_t i = 0; !disowned && i < rule->cache_count; i++) {
        const struct cache_config *cache = &lines->config->caches[rule->caches[i]];
        if (has_key(effect) && !cache_key_fits(cache, effect->key))
            unfit = cache;
        else
            json_text(out, NULL, cache->name);
    }
    json_end_array(out);
    if (disowned)
        json_text(out, "skipped", "the key does not meet the rule's owns");
    else if (unfit)
        buf_printf(out, ",\"skipped\":\"the key is %s\"", cache_key_limits(unfit));
}

static void add_arguments(struct buf *out, const struct plan *query_plan, struct slice key)
{
    struct value values[QUERY_MAX_PARAMETERS];
    const struct plan *watch = effect_read_lookup(query_plan, key, values);
    if (!watch)
        return;
    json_begin_object(out, "arguments");
    for (size_t i = 0; i < watch->key_columns.count; i++) {
        json_name(out, watch->table->columns[watch->key_columns.at[i]].name);
        if (values[i].state == VALUE_KNOWN)
            json_add_string(out, values[i].text);
        else
            buf_add_text(out, "null");
    }
    json_end_object(out);
}

static void add_partial_key(struct buf *out, const struct effect *effect)
{
    struct buf text = {0};
    partial_key_describe(effect, &text);
    json_bytes(out, "keys", buf_slice(&text));
    buf_free(&text);
}

static void add_details(const struct lines *lines, const struct effect *effect)
{
    static const char *const changes[] = {[ROWS_INSERT] = "insert", [ROWS_UPDATE] = "update", [ROWS_DELETE] = "delete"};
    struct buf *out = &lines->outlet->lines;
    const struct plan *plan = catalog_plan(lines->catalog, effect->rule.index);
    json_text(out, "change", changes[lines->change]);
    if (effect->ttl)
        json_number(out, "ttl", effect->ttl);
    if (lines->shows_values && effect_has_value(effect))
        json_cached_value(out, "value", effect->encoding, effect->value);
    if (effect_is_partial(effect))
        add_partial_key(out, effect);
    else if (lines->shows_values && plan && effect_is_lookup(effect, LOOKUP_ARGUMENTS))
        add_arguments(out, plan, effect->key);
}

static void add_position(struct buf *out, const struct position *position)
{
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){position->timestamp}, &(struct tm){0}));
    json_text(out, "time", text);
    json_text(out, "file", position->file);
    json_number(out, "offset", position->at.offset);
}

/* Returns false if the line is not wanted. */
static bool begin_line(struct lines *lines, const struct rule_config *rule, const struct effect *effect)
{
    struct buf *out = &lines->outlet->lines;
    if (lines_ended(lines) || !lines_want(lines, rule))
        return false;
    json_begin_object(out, NULL);
    json_text(out, "rule", rule->name);
    json_bytes(out, "table", buf_slice(&lines->table));
    json_text(out, "op", effect ? name_op(rule, effect->op) : "resync");
    if (has_key(effect))
        json_cache_key(out, effect->key);
    else
        json_text(out, "template", rule->key);
    add_caches(lines, rule, effect);
    return true;
}

static void end_line(struct lines *lines)
{
    struct buf *out = &lines->outlet->lines;
    add_position(out, lines->position);
    buf_add_text(out, "}\n");
    lines->left--;
    if (out->size >= FLUSH_SIZE)
        outlet_flush(lines->outlet);
}

void lines_add_effects(struct lines *lines, struct slice effects)
{
    for (struct effect effect; !lines_ended(lines) && effect_next(&effects, &effect);) {
        if (effect.rule.index == ROWS_MARK.index) {
            take_mark(lines, &effect);
        } else if (begin_line(lines, lines->catalog->rules->at[effect.rule.index]->config, &effect)) {
            add_details(lines, &effect);
            end_line(lines);
        }
    }
}

void lines_add_resync(struct lines *lines, const struct resync_request *request, const char *database,
                      const char *table)
{
    const struct rule_config *config = lines->catalog->rules->at[request->rule.index]->config;
    const struct watched *own = catalog_first_table(lines->catalog, request->rule.index);
    lines->table.size = 0;
    if (table || own)
        buf_printf(&lines->table, "%s.%s", table ? database : own->database, table ? table : own->name);
    if (config->kind == RULE_OUTBOX || !begin_line(lines, config, NULL))
        return;
    json_text(&lines->outlet->lines, "cause", resync_cause_text(&request->cause));
    end_line(lines);
}
