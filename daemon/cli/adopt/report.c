#include "cli/adopt/report.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/printable.h"
#include "cli/init/text.h"

static struct slice key_of(const struct adoption *adoption, const struct buf *template)
{
    return slice_after(buf_slice(template), adoption->found_size);
}

static bool has_two_keys(const struct adopted *rule)
{
    return rule->key.size != rule->lowered_key.size;
}

/* The table's name, with a number if an earlier rule has that. */
static void add_name(struct buf *out, const struct verdicts *verdicts, size_t index)
{
    size_t number = 1;
    for (size_t i = 0; i < index; i++)
        number += strcmp(verdicts->rules[i].table->name, verdicts->rules[index].table->name) == 0;
    proposal_add_label(out, verdicts->rules[index].table->name);
    if (number > 1)
        buf_printf(out, ".%zu", number);
}

static void add_evidence(struct buf *out, const struct verdicts *verdicts, size_t index)
{
    const struct adopted *rule = &verdicts->rules[index];
    buf_printf(out, "  # %" PRIu64 " keys%s. Of %zu sampled, %zu have a row, and %zu hold text of that row.\n",
               verdicts_count_keys(verdicts, index), rule->is_named ? ", which name the table" : "", rule->tried,
               rule->found, rule->held);
    if (has_two_keys(rule))
        buf_add_text(out,
                     "  # None has a capital letter, so they do not show whether the application lowers the case.\n");
}

static void add_rule(struct buf *out, const struct adoption *adoption, size_t index)
{
    const struct adopted *rule = &adoption->verdicts.rules[index];
    add_evidence(out, &adoption->verdicts, index);
    buf_add_text(out, "  { name = \"");
    add_name(out, &adoption->verdicts, index);
    buf_add_text(out, "\";");
    text_add_table(out, &(struct table_name){rule->table->database, rule->table->name});
    buf_add_text(out, has_two_keys(rule) ? " key = [" : " key = ");
    printable_add_quoted(out, key_of(adoption, &rule->key));
    if (has_two_keys(rule)) {
        buf_add_text(out, ", ");
        printable_add_quoted(out, key_of(adoption, &rule->lowered_key));
        buf_add_char(out, ']');
    }
    buf_add_text(out, "; }");
}

static void add_others(struct buf *out, const struct others *others, const char *margin)
{
    if (others->count > 0)
        buf_printf(out, "%sThese keys have no rule, so stoker leaves them alone:\n", margin);
    for (const struct other *other = others->at; other < others->at + others->count; other++) {
        buf_printf(out, "%s%8" PRIu64 "  ", margin, other->count);
        printable_add(out, buf_slice(&other->shape));
        buf_add_text(out, "  (");
        printable_add(out, slice_of(other->why));
        buf_add_text(out, ")\n");
    }
    if (others->unlisted > 0)
        buf_printf(out, "%s%8" PRIu64 "  of other shapes\n", margin, others->unlisted);
}

void report_add_rules(struct buf *out, const struct adoption *adoption)
{
    buf_add_text(
        out, "# Each rule deletes the application's key when its row changes. The first start deletes all keys that\n"
             "# fit a rule: stoker resync --dry-run counts them. A value that shows other rows too needs more rules.\n"
             "rules = (\n");
    for (size_t i = 0; i < adoption->verdicts.rule_count; i++) {
        buf_add_text(out, i ? ",\n\n" : "");
        add_rule(out, adoption, i);
    }
    buf_add_text(out, "\n);\n\n");
    add_others(out, &adoption->others, "# ");
}

void report_add_summary(struct buf *out, const struct adoption *adoption)
{
    const struct verdicts *verdicts = &adoption->verdicts;
    buf_printf(out, "Found %" PRIu64 " keys", verdicts->groups.key_count);
    if (adoption->settings.redis && !adoption->settings.is_redis_cluster)
        buf_printf(out, " in Redis database %zu", adoption->settings.redis_db);
    if (adoption->prefix.size > 0) {
        buf_add_text(out, ". The application's prefix is ");
        printable_add_quoted(out, buf_slice(&adoption->prefix));
    }
    buf_printf(
        out, ".\n%.*s%s", SLICE_ARGS(buf_slice(&adoption->notes)),
        verdicts->rule_count
            ? "These keys are deleted at the first start, as they may be stale, and then when their rows change:\n"
            : "");
    for (size_t i = 0; i < verdicts->rule_count; i++) {
        buf_printf(out, "%8" PRIu64 "  ", verdicts_count_keys(verdicts, i));
        printable_add(out, key_of(adoption, &verdicts->rules[i].key));
        buf_add_text(out, "  (");
        printable_add(out, slice_of(verdicts->rules[i].table->name));
        buf_add_text(out, ")\n");
    }
    add_others(out, &adoption->others, "");
    if (adoption->others.count > 0)
        buf_add_text(out,
                     "For lists, tags and fragments, see the guides to Laravel, Rails and Django in the manual.\n");
}

static void add_rule_json(struct buf *out, const struct adoption *adoption, size_t index)
{
    const struct adopted *rule = &adoption->verdicts.rules[index];
    struct buf name = {0};
    add_name(&name, &adoption->verdicts, index);
    json_begin_object(out, NULL);
    json_bytes(out, "rule", buf_slice(&name));
    json_text(out, "database", rule->table->database);
    json_text(out, "table", rule->table->name);
    json_bytes(out, "key", key_of(adoption, &rule->key));
    json_number(out, "keys", verdicts_count_keys(&adoption->verdicts, index));
    json_number(out, "sampled", rule->tried);
    json_number(out, "with_row", rule->found);
    json_number(out, "with_row_text", rule->held);
    json_end_object(out);
    buf_free(&name);
}

void report_add_json(struct buf *out, const struct adoption *adoption)
{
    const struct settings *settings = &adoption->settings;
    const struct others *others = &adoption->others;
    json_bytes(out, "prefix", buf_slice(&adoption->prefix));
    if (settings->client)
        json_text(out, "client", settings->client);
    if (settings->redis)
        json_number(out, "redis_db", settings->redis_db);
    json_flag(out, "partial", adoption->verdicts.groups.is_partial);
    json_number(out, "keys", adoption->verdicts.groups.key_count);
    json_begin_array(out, "adopted");
    for (size_t i = 0; i < adoption->verdicts.rule_count; i++)
        add_rule_json(out, adoption, i);
    json_end_array(out);
    json_begin_array(out, "others");
    for (const struct other *other = others->at; other < others->at + others->count; other++) {
        json_begin_object(out, NULL);
        json_number(out, "keys", other->count);
        json_bytes(out, "shape", buf_slice(&other->shape));
        json_text(out, "left_out", other->why);
        json_end_object(out);
    }
    json_end_array(out);
}
