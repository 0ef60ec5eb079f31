#include <stdio.h>

#include "base/json.h"
#include "base/printable.h"
#include "check/invalidations.h"
#include "cli/command.h"

struct totals {
    size_t errors, warnings;
    int status;
};

static struct totals add_up(const struct problems *problems)
{
    struct totals totals = {0};
    for (const struct problem *problem = problems->at; problem < problems->at + problems->count; problem++) {
        int status = problem->is_warning ? EXIT_SUCCESS : command_status(problem->kind);
        ++*(problem->is_warning ? &totals.warnings : &totals.errors);
        totals.status = status > totals.status ? status : totals.status;
    }
    return totals;
}

static const char *severity_of(const struct problem *problem)
{
    return problem->is_warning ? "warning" : "error";
}

/* Line breaks become spaces and controls are escaped, as the text may hold SQL or a name from a server. */
static void print_line(const char *before, const char *text, const char *after)
{
    struct buf line = {0};
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\t\n\v\f\r");
        printable_line(&line, (struct slice){text, size});
        buf_add_text(&line, text[size] ? " " : "");
    }
    printf("%s%s%s\n", before, buf_text(&line), after);
    buf_free(&line);
}

static void print_invalidations(const char *path, const struct invalidations *invalidations)
{
    for (size_t i = 0; i < invalidations->count; i++) {
        const struct invalidation *each = &invalidations->at[i];
        if (i == 0 || strcmp(each->rule, each[-1].rule) != 0) {
            printf("%s:%u", path, each->line);
            print_line(": rule \"", each->rule, "\"");
        }
        print_line("  ", each->text, each->lookup ? ":" : "");
        if (each->lookup)
            print_line("    ", each->lookup, "");
    }
}

static void print_text(const struct problems *problems, const struct invalidations *invalidations, struct totals totals)
{
    print_invalidations(problems->path, invalidations);
    for (size_t i = 0; i < problems->note_count; i++)
        print_line("", problems->notes[i], "");
    for (const struct problem *problem = problems->at; problem < problems->at + problems->count; problem++) {
        fputs(problems->path, stdout);
        if (problem->line)
            printf(":%u", problem->line);
        printf(": %s: ", severity_of(problem));
        print_line("", problem->text, "");
        if (problem->sql)
            print_line("    ", problem->sql, "");
    }
    if (problems->count == 0)
        printf("%s: no problems\n", problems->path);
    else
        printf("%zu error%s, %zu warning%s\n", totals.errors, totals.errors == 1 ? "" : "s", totals.warnings,
               totals.warnings == 1 ? "" : "s");
}

static void add_problem(struct buf *out, const char *path, const struct problem *problem)
{
    json_begin_object(out, NULL);
    json_text(out, "severity", severity_of(problem));
    json_text(out, "file", path);
    json_number(out, "line", problem->line);
    json_text(out, "message", problem->text);
    json_text(out, "sql", problem->sql);
    json_end_object(out);
}

static void add_invalidation(struct buf *out, const struct invalidation *invalidation)
{
    json_begin_object(out, NULL);
    json_number(out, "line", invalidation->line);
    json_text(out, "rule", invalidation->rule);
    json_text(out, "table", invalidation->table);
    json_text(out, "message", invalidation->text);
    json_text(out, "lookup", invalidation->lookup);
    json_end_object(out);
}

static void print_json(const struct problems *problems, const struct invalidations *invalidations, struct totals totals)
{
    struct buf out = {0};
    json_begin_object(&out, NULL);
    json_number(&out, "errors", totals.errors);
    json_number(&out, "warnings", totals.warnings);
    json_begin_array(&out, "problems");
    for (size_t i = 0; i < problems->count; i++)
        add_problem(&out, problems->path, &problems->at[i]);
    json_end_array(&out);
    json_begin_array(&out, "invalidations");
    for (size_t i = 0; i < invalidations->count; i++)
        add_invalidation(&out, &invalidations->at[i]);
    json_end_array(&out);
    json_begin_array(&out, "notes");
    for (size_t i = 0; i < problems->note_count; i++)
        json_text(&out, NULL, problems->notes[i]);
    printf("%s]}\n", buf_text(&out));
    buf_free(&out);
}

static int run(const struct invocation *invocation)
{
    struct problems problems = {.path = invocation->config_path};
    struct invalidations invalidations = {0};
    struct rules rules = {0};
    struct config *config = config_salvage(&problems);
    if (config) {
        rules_salvage(&rules, config, &problems);
        inspect_all(config, &rules, &problems, &invalidations);
    }
    struct totals totals = add_up(&problems);
    (command_option(invocation, "json") ? print_json : print_text)(&problems, &invalidations, totals);
    invalidations_free(&invalidations);
    rules_free(&rules);
    config_free(config);
    problems_free(&problems);
    return totals.status;
}

const struct command CHECK_COMMAND = {
    "check",
    "find what is wrong with a config and its servers",
    "Usage: stoker check [-c FILE] [--json]\n\n"
    "Checks the config, the grants, the server's settings, the rules against the schema, and the caches. Prints every\n"
    "problem with its line and its fix, and for each query, which keys a change to each table concerns. It writes\n"
    "nothing, and is safe beside a running daemon.\n\n"
    "Exits 2 if the config has an error, 1 if a server or this host has one, and 0 if there are only warnings.\n\n"
    "  -c, --config FILE  the config file (stoker.conf)\n"
    "      --json         print JSON, not lines\n",
    "json",
    .run = run,
    .config = CONFIG_NAMED};
