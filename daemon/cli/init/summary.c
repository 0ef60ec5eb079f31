#include "cli/init/summary.h"

#include "base/json.h"
#include "base/printable.h"
#include "cli/adopt/report.h"
#include "cli/command.h"

/* Quoted for a shell, if it needs that. */
static void add_word(struct buf *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./%+";
    bool is_plain = !word[strspn(word, plain)];
    buf_add_text(out, is_plain ? "" : "'");
    for (; *word; word++)
        buf_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buf_add_text(out, is_plain ? "" : "'");
}

/* Starts a new line, and leaves it open for more arguments. */
static void add_command(struct buf *out, const struct summary *summary, const char *purpose, const char *name)
{
    buf_printf(out, "\n  %-38sstoker %s", purpose, name);
    if (summary->path && strcmp(summary->path, DEFAULT_CONFIG) == 0)
        return;
    buf_add_text(out, " -c ");
    add_word(out, summary->path ? summary->path : "FILE");
}

/* Prefers a rule whose keys are sure to be cached. */
static const struct proposal *choose_example(const struct proposals *proposals)
{
    const struct proposal *best = NULL;
    for (const struct proposal *each = proposals->at; each < proposals->at + proposals->count; each++)
        if (proposal_has_rule(each) && (!best || (each->prefills && !best->prefills)))
            best = each;
    return best;
}

static void add_steps(struct buf *out, const struct summary *summary)
{
    const struct proposal *example = choose_example(&summary->draft->proposals);
    buf_add_text(out, "\nNext:");
    if (summary->was_prompted)
        buf_printf(out, "\n  %-38sread -rs " PASSWORD_VARIABLE "; export " PASSWORD_VARIABLE,
                   "give this shell the password");
    if (summary->problem)
        add_command(out, summary, "mend that, and see what else is wrong", "check");
    if (summary->draft->settings->preset || summary->draft->settings->adopts) {
        add_command(out, summary, "keep the cache right", "run");
        add_command(out, summary, "then, beside it, watch an SQL edit", "tail");
        buf_add_char(out, '\n');
        return;
    }
    add_command(out, summary, "fill the cache, and keep it right", "run");
    add_command(out, summary, "then, beside it, compare all keys", "verify");
    add_command(out, summary, "or look at one row", "explain");
    if (example) {
        buf_add_text(out, example->rule_name.data[0] == '-' ? " -- " : " ");
        buf_add_slice(out, buf_slice(&example->rule_name)); /* which has nothing that a shell would read */
        for (size_t i = 0; i < example->unique->count; i++)
            buf_add_text(out, " ID");
    }
    buf_add_char(out, '\n');
}

static void add_recognition(struct buf *out, const struct proposals *proposals)
{
    struct preset preset = {0};
    if (fitting_recognize(&preset, proposals))
        buf_printf(out,
                   "\nThese are the tables of %s, which reads none of these keys. To keep its own cache right, remove "
                   "this file and run:\n  stoker init --preset %s --redis ADDRESS    (or --memcached ADDRESS)\n\n",
                   preset.application, preset.name);
    preset_free(&preset);
}

static void add_preset_outcome(struct buf *out, const struct draft *draft)
{
    buf_add_text(out, " with rules for ");
    printable_add(out, slice_of(draft->fitting.preset.application));
    buf_add_text(out, ":\n");
    fitting_add_text(&draft->fitting, draft->settings, out);
}

static void add_adoption_outcome(struct buf *out, const struct adoption *adoption)
{
    size_t count = adoption->verdicts.rule_count;
    buf_printf(out, " with %zu delete rule%s. The comments give the evidence.\n", count, count == 1 ? "" : "s");
    report_add_summary(out, adoption);
}

static void add_schema_outcome(struct buf *out, const struct summary *summary)
{
    const struct proposals *proposals = &summary->draft->proposals;
    const struct settings *settings = summary->draft->settings;
    size_t rules = 0, prefills = 0, secrets = 0;
    for (const struct proposal *each = proposals->at; each < proposals->at + proposals->count; each++) {
        rules += proposal_has_rule(each);
        prefills += each->prefills;
        secrets += proposal_has_rule(each) ? each->secrets.count : 0;
    }
    buf_printf(out, " with %zu rule%s, %zu of them prefilled.\n", rules, rules == 1 ? "" : "s", prefills);
    if (rules < proposals->count)
        buf_printf(out, "Tables and views without a rule: %zu. The comments say why.\n", proposals->count - rules);
    if (secrets > 0)
        buf_printf(out, "Columns left out, as they may hold secrets: %zu. The comments name them.\n", secrets);
    if (settings_embed(settings))
        buf_printf(out, "The cache will answer memcached clients on %s.\n", settings->listen.text);
    if (settings_assume_prefix(settings))
        buf_printf(out, "Keys have the prefix of a new project, \"%s\". The comments say how to find your own.\n",
                   settings_prefix(settings, settings->redis && settings->memcached.count == 0));
    add_recognition(out, proposals);
}

void summary_as_text(const struct summary *summary, struct buf *out)
{
    const struct settings *settings = summary->draft->settings;
    buf_add_text(out, "Wrote ");
    printable_add(out, slice_of(summary->path ? summary->path : "a config"));
    if (settings->preset)
        add_preset_outcome(out, summary->draft);
    else if (settings->adopts)
        add_adoption_outcome(out, &summary->draft->adoption);
    else
        add_schema_outcome(out, summary);
    buf_printf(out, "The status will be at http://%s/status\n", settings->admin.text);
    if (summary->problem) {
        buf_add_text(out, "\nIt cannot run yet: ");
        printable_add(out, slice_of(summary->problem));
        buf_add_char(out, '\n');
    }
    add_steps(out, summary);
}

static void add_names(struct buf *out, const char *member, const struct table *table, const struct column_list *columns)
{
    json_begin_array(out, member);
    for (size_t i = 0; i < columns->count; i++)
        json_text(out, NULL, table->columns[columns->at[i]].name);
    json_end_array(out);
}

static void add_table_json(struct buf *out, const struct proposal *proposal)
{
    json_begin_object(out, NULL);
    json_text(out, "database", proposal->name.database);
    json_text(out, "table", proposal->name.name);
    if (proposal_has_rule(proposal)) {
        json_bytes(out, "rule", buf_slice(&proposal->rule_name));
        json_bytes(out, "key", buf_slice(&proposal->key));
        json_flag(out, "prefill", proposal->prefills);
        add_names(out, "columns", proposal->table, &proposal->columns);
        add_names(out, "secrets", proposal->table, &proposal->secrets);
    } else {
        json_bytes(out, "left_out", buf_slice(&proposal->why_not));
    }
    json_end_object(out);
}

void summary_as_json(const struct summary *summary, struct buf *out)
{
    const struct draft *draft = summary->draft;
    json_begin_object(out, NULL);
    json_flag(out, "runs", !summary->problem);
    if (summary->problem)
        json_text(out, "problem", summary->problem);
    json_text(out, "config", summary->path);
    json_bytes(out, "state_dir", buf_slice(&draft->settings->state_dir));
    json_text(out, "admin", draft->settings->admin.text);
    if (settings_embed(draft->settings))
        json_text(out, "listen", draft->settings->listen.text);
    struct preset recognized = {0};
    if (draft->settings->preset)
        fitting_add_json(&draft->fitting, draft->settings, out);
    else if (fitting_recognize(&recognized, &draft->proposals))
        json_text(out, "suggested_preset", recognized.name);
    preset_free(&recognized);
    if (draft->settings->adopts)
        report_add_json(out, &draft->adoption);
    json_begin_array(out, "tables");
    for (size_t i = 0; !draft->settings->adopts && i < draft->proposals.count; i++)
        add_table_json(out, &draft->proposals.at[i]);
    buf_add_text(out, "]}\n");
}
