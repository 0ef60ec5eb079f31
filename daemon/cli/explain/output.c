#include "cli/explain/output.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/printable.h"
#include "cli/naming.h"
#include "cli/values.h"

static const struct {
    const char *name, *note;
} PRESENCES[] = {
    [ROW_ABSENT] = {"absent", "there is no such row"},
    [ROW_FILTERED] = {"filtered", "the row does not meet the rule's where"},
    [ROW_PRESENT] = {"present", "the row exists"},
    [ROW_SEVERAL] = {"several", "several rows have these IDs"},
    [ROW_SPELT_OTHERWISE] = {"spelt_otherwise", "the row spells this key otherwise, so its changes miss it"},
};

enum verdict findings_verdict(const struct subject *subject, const struct finding *findings)
{
    enum verdict gravest = VERDICT_SKIPPED;
    for (const struct finding *finding = findings; finding < findings + subject->key_count; finding++)
        for (size_t i = 0; i < finding->sighting_count; i++)
            gravest = finding->sightings[i].verdict > gravest ? finding->sightings[i].verdict : gravest;
    return gravest;
}

static const char *why_no_value(const struct subject *subject)
{
    const struct rule_config *rule = subject->rule;
    if (rule->action == EFFECT_DELETE)
        return rule->bumps ? "a version has no right value" : "only the application knows a delete rule's values";
    if (subject->presence == ROW_ABSENT || subject->presence == ROW_FILTERED ||
        subject->presence == ROW_SPELT_OTHERWISE)
        return PRESENCES[subject->presence].note;
    return rule->query ? "the query gives nothing to store" : "the value is NULL or has expired";
}

static enum encoding encoding_of(const struct finding *finding)
{
    return rule_encoding(finding->key->plan->rule);
}

/* Names the table of one of the rule's bindings. Returns false if an earlier one has the same. */
static bool name_table(const struct subject *subject, size_t index, struct buf *name)
{
    const struct watched *watched = catalog_binding(subject->catalog, subject->member->index, index)->watched;
    for (size_t i = 0; i < index; i++)
        if (catalog_binding(subject->catalog, subject->member->index, i)->watched == watched)
            return false;
    name->size = 0;
    buf_printf(name, "%s.%s", watched->database, watched->name);
    return true;
}

void output_add_line(struct buf *out, const char *label, struct slice bytes)
{
    buf_printf(out, "%-10s", label);
    printable_add(out, bytes);
    buf_add_char(out, '\n');
}

static void add_value_line(struct buf *out, const char *label, const struct finding *finding, const struct buf *value)
{
    buf_printf(out, "%-10s", label);
    if (member_split(buf_slice(&finding->key->key)).structure == STRUCTURE_SET)
        buf_add_text(out, "(a member)");
    else if (value->size == 0)
        buf_add_text(out, "(empty)");
    else
        printable_add_value(out, encoding_of(finding), buf_slice(value));
    buf_add_char(out, '\n');
}

static void add_sighting_lines(struct buf *out, const struct finding *finding, const struct sighting *sighting)
{
    const struct holding *holding = &sighting->holding;
    struct buf text = {0};
    buf_printf(&text, "%s, on %s", sighting->cache->name, holding->server.text);
    if (sighting->cache->prefix.size > 0)
        buf_printf(&text, ", with the prefix %.*s", SLICE_ARGS(sighting->cache->prefix));
    output_add_line(out, "cache", buf_slice(&text));
    if (holding->digest == DIGEST_OF_ANOTHER_TYPE)
        output_add_line(out, "  holds", slice_of("(a Redis key of another type)"));
    else if (holding->digest)
        add_value_line(out, "  holds", finding, &holding->value);
    text.size = 0;
    buf_printf(&text, "%s: %.*s", verdict_name(sighting->verdict), SLICE_ARGS(buf_slice(&sighting->note)));
    output_add_line(out, "  verdict", buf_slice(&text));
    buf_free(&text);
}

static void add_key_lines(struct buf *out, const struct subject *subject, const struct finding *finding)
{
    const struct subject_key *key = finding->key;
    struct member member = member_split(buf_slice(&key->key));
    buf_add_char(out, '\n');
    output_add_line(out, "key", key->plan ? member.key : slice_of(key->written->key));
    if (!key->plan) {
        output_add_line(out, "", buf_slice(&key->why_not));
        return;
    }
    if (member.structure)
        output_add_line(out, member.structure == STRUCTURE_HASH ? "field" : "member", member.name);
    if (finding->digest)
        add_value_line(out, "database", finding, &finding->value);
    else
        buf_printf(out, "%-10s(no value: %s)\n", "database", why_no_value(subject));
    if (finding->ttl)
        buf_printf(out, "%-10s%" PRIu32 " s\n", "ttl", finding->ttl);
    for (size_t i = 0; i < finding->sighting_count; i++)
        add_sighting_lines(out, finding, &finding->sightings[i]);
}

void output_as_text(const struct subject *subject, const struct finding *findings, struct buf *out)
{
    const struct rule_config *rule = subject->member->config;
    struct buf text = {0};
    buf_printf(&text, "%s (%s), at %s", rule->name, naming_action(rule), rule->place);
    output_add_line(out, "rule", buf_slice(&text));
    for (size_t i = 0; i < subject->catalog->bound[subject->member->index].bindings.count; i++) {
        if (!name_table(subject, i, &text))
            continue;
        if (subject->presence != ROW_NOT_SOUGHT)
            buf_printf(&text, ": %s", PRESENCES[subject->presence].note);
        output_add_line(out, rule->kind != RULE_WATCHES ? "table" : "watches", buf_slice(&text));
    }
    for (size_t i = 0; i < subject->covering.count; i++)
        if (strcmp(subject->covering.at[i], subject->rule->name) != 0)
            output_add_line(out, "also rule", slice_of(subject->covering.at[i]));
    for (size_t i = 0; i < subject->key_count; i++)
        add_key_lines(out, subject, &findings[i]);
    buf_free(&text);
}

static void add_sighting_json(struct buf *out, const struct finding *finding, const struct sighting *sighting)
{
    const struct holding *holding = &sighting->holding;
    json_begin_object(out, NULL);
    json_text(out, "cache", sighting->cache->name);
    json_text(out, "server", holding->server.text);
    if (sighting->cache->prefix.size > 0)
        json_bytes(out, "prefix", sighting->cache->prefix);
    if (holding->digest && holding->digest != DIGEST_OF_ANOTHER_TYPE)
        json_cached_value(out, "value", encoding_of(finding), buf_slice(&holding->value));
    else
        json_text(out, "value", NULL);
    json_text(out, "verdict", verdict_name(sighting->verdict));
    json_bytes(out, "note", buf_slice(&sighting->note));
    json_end_object(out);
}

static void add_key_json(struct buf *out, const struct subject *subject, const struct finding *finding)
{
    const struct subject_key *key = finding->key;
    json_begin_object(out, NULL);
    json_text(out, "template", key->written->key);
    if (!key->plan) {
        json_text(out, "key", NULL);
        json_text(out, "database", NULL);
        json_bytes(out, "note", buf_slice(&key->why_not));
        buf_add_text(out, ",\"caches\":[]}");
        return;
    }
    json_cache_key(out, buf_slice(&key->key));
    if (finding->digest) {
        json_cached_value(out, "database", encoding_of(finding), buf_slice(&finding->value));
    } else {
        json_text(out, "database", NULL);
        json_text(out, "note", why_no_value(subject));
    }
    if (finding->ttl)
        json_number(out, "ttl", finding->ttl);
    json_begin_array(out, "caches");
    for (size_t i = 0; i < finding->sighting_count; i++)
        add_sighting_json(out, finding, &finding->sightings[i]);
    buf_add_text(out, "]}");
}

void output_as_json(const struct subject *subject, const struct finding *findings, struct buf *out)
{
    const struct rule_config *rule = subject->member->config;
    struct buf table = {0};
    json_begin_object(out, NULL);
    json_text(out, "rule", rule->name);
    json_text(out, "action", naming_action(rule));
    json_begin_array(out, "tables");
    for (size_t i = 0; i < subject->catalog->bound[subject->member->index].bindings.count; i++)
        if (name_table(subject, i, &table))
            json_bytes(out, NULL, buf_slice(&table));
    json_end_array(out);
    if (subject->presence != ROW_NOT_SOUGHT)
        json_text(out, "row", PRESENCES[subject->presence].name);
    json_text(out, "verdict", verdict_name(findings_verdict(subject, findings)));
    if (subject->covering.count > 0) {
        json_begin_array(out, "covered_by");
        for (size_t i = 0; i < subject->covering.count; i++)
            json_text(out, NULL, subject->covering.at[i]);
        json_end_array(out);
    }
    json_begin_array(out, "keys");
    for (size_t i = 0; i < subject->key_count; i++)
        add_key_json(out, subject, &findings[i]);
    buf_add_text(out, "]}\n");
    buf_free(&table);
}
