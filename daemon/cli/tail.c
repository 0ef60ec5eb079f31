#include "cli/command.h"
#include "cli/naming.h"
#include "cli/tail/tailer.h"

static bool read_options(const struct invocation *invocation, struct lines *lines, struct error *error)
{
    lines->rule = command_option(invocation, "rule");
    lines->shows_values = command_option(invocation, "values");
    if (invocation->config->rule_count == 0)
        return MISCONFIGURED(error, "the config has no source and no rules, so there is nothing to follow");
    return command_count(invocation, "count", &lines->left, error) &&
           (!lines->rule || naming_find_rule(invocation->config, lines->rule, error));
}

static int run(const struct invocation *invocation)
{
    struct outlet outlet;
    struct lines lines = {invocation->config, .outlet = &outlet, .left = SIZE_MAX};
    struct error error;
    outlet_open(&outlet);
    bool ran = read_options(invocation, &lines, &error) && tailer_run(invocation->rules, &lines, &error) &&
               (!outlet.failure || FAIL(&error, "cannot write the output: %s", strerror(outlet.failure)));
    outlet_close(&outlet);
    buf_free(&lines.table);
    return ran ? EXIT_SUCCESS : command_fail(&error);
}

const struct command TAIL_COMMAND = {
    "tail", "print what each commit does to the caches",
    "Usage: stoker tail [-c FILE] [--rule NAME] [--values] [--count N]\n\n"
    "Prints a JSON line for each key that a commit changes, until Ctrl-C. It writes nothing, and needs no daemon and\n"
    "disturbs none, so it is also a safe way to try new rules.\n\n"
    "  -c, --config FILE  the config file (stoker.conf)\n"
    "      --rule NAME    print only this rule's lines\n"
    "      --values       print the values too, not only the keys\n"
    "      --count N      stop after N lines\n"
    "      --json         changes nothing: the output is always JSON\n",
    "rule= values count= json", .run = run};
