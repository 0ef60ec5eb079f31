#include <stdio.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/database.h"
#include "cli/explain/by_key.h"
#include "cli/explain/output.h"
#include "cli/explain/uncovered.h"
#include "cli/naming.h"

struct explanation {
    const struct invocation *invocation;
    struct server server;
    struct catalog catalog;
    struct inquiry inquiry;
    struct subject subject;
    struct finding *findings;
    size_t finding_count;
};

static bool choose_rule(struct explanation *e, struct error *error)
{
    const struct invocation *invocation = e->invocation;
    if (invocation->words.count == 0)
        return MISCONFIGURED(
            error, "explain needs a rule and a row, or a key: stoker explain user 7, or stoker explain --key user:7");
    return (e->subject.rule = naming_find_rule(invocation->config, invocation->words.at[0], error)) &&
           (e->subject.rule->kind != RULE_OUTBOX ||
            MISCONFIGURED(error, "the outbox keeps no rows to compare with: stoker tail shows its entries"));
}

static bool load_catalog(struct explanation *e, struct error *error)
{
    return (e->inquiry.sql = database_open(e->invocation, &e->server, &e->catalog, error));
}

static bool find_subject(struct explanation *e, struct error *error)
{
    struct texts words = e->invocation->words;
    const char *key = command_option(e->invocation, "key");
    if (key && words.count > 0)
        return MISCONFIGURED(error, "--key finds the rule and the row by itself: leave out \"%s\"", words.at[0]);
    if (key)
        return load_catalog(e, error) && subject_find_by_key(&e->subject, slice_of(key), e->inquiry.sql, error);
    return choose_rule(e, error) && load_catalog(e, error) &&
           subject_find(&e->subject, (struct texts){words.at + 1, words.count - 1}, e->inquiry.sql, error);
}

static bool investigate(struct explanation *e, struct error *error)
{
    bool going = find_subject(e, error);
    for (size_t i = 0; going && i < e->subject.key_count; i++)
        going = finding_make(APPEND(e->findings, e->finding_count), &e->subject.keys[i], &e->inquiry, error);
    return going;
}

static int report(const struct explanation *e)
{
    struct buf out = {0};
    bool as_json = command_option(e->invocation, "json"), is_covered = e->subject.member;
    if (is_covered)
        (as_json ? output_as_json : output_as_text)(&e->subject, e->findings, &out);
    else
        uncovered_add_output(&out, &e->subject, slice_of(command_option(e->invocation, "key")), as_json);
    fputs(buf_text(&out), stdout);
    buf_free(&out);
    return !is_covered || findings_verdict(&e->subject, e->findings) >= VERDICT_UNREACHABLE ? EXIT_PROBLEM
                                                                                            : EXIT_SUCCESS;
}

static int run(const struct invocation *invocation)
{
    struct explanation e = {invocation, .inquiry = {{invocation->config, .logs_waits = true}, .server = &e.server},
                            .subject = {invocation->config, .catalog = &e.catalog}};
    struct error error;
    int status = investigate(&e, &error) ? report(&e) : command_fail(&error);
    for (size_t i = 0; i < e.finding_count; i++)
        finding_free(&e.findings[i]);
    free(e.findings);
    subject_free(&e.subject);
    catalog_free(&e.catalog);
    sql_close(e.inquiry.sql);
    return status;
}

const struct command EXPLAIN_COMMAND = {
    "explain",
    "show one row's key, cache server, cached value and database value",
    "Usage: stoker explain [-c FILE] [--json] RULE ID...\n"
    "       stoker explain [-c FILE] [--json] --key KEY\n\n"
    "Shows a row's keys, where they are cached, and whether they equal the database. Exits 1 if a key is stale or\n"
    "orphaned, or its cache does not answer.\n\n"
    "The IDs are the fields of the rule's key, in order: for stock:{shop}:{item}, a shop and an item. Or give\n"
    "COLUMN=VALUE for each, with any columns that find the row. Write a binary value in hexadecimal after 0x, and\n"
    "put -- before a negative number.\n\n"
    "  -c, --config FILE  the config file (stoker.conf)\n"
    "      --key KEY      find the rule and the row behind a key, with or without the cache's prefix; or say\n"
    "                     why no rule covers it, and exit 1\n"
    "      --json         print JSON\n",
    "json key=",
    .run = run,
    .takes_words = true};
