#include <getopt.h>
#include <mysql.h>
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "cli/command.h"

struct command {
    const char *name;
    int (*run)(const struct invocation *invocation);
    const char *letters; /* of the options that it takes */
    const char *summary, *help;
};

static const struct command COMMANDS[] = {
    {"run", command_run, "ch", "follow the binlog and keep the caches right",
     "Usage: stoker run -c FILE\n\n"
     "Follows the binlog and keeps the caches right, in the foreground. SIGTERM drains and exits 0.\n\n"
     "  -c, --config FILE  the config file\n"},
    {"verify", command_verify, "chsnjr", "compare the caches with the database",
     "Usage: stoker verify -c FILE [--rule NAME] [--sample N] [--json] [--repair]\n\n"
     "Compares the keys of rules that store with the database. Exits 1 if a key is stale or orphaned.\n\n"
     "  -c, --config FILE  the daemon's config file\n"
     "      --rule NAME    check only this rule\n"
     "      --sample N     check N keys of each rule, not all\n"
     "      --json         print JSON, not a table\n"
     "      --repair       delete the wrong keys, and have the daemon prefill again\n"},
    {"flushed", command_flushed, "chk", "tell the daemon that you have emptied a cache",
     "Usage: stoker flushed -c FILE [--cache NAME]\n\n"
     "Tells the daemon that a cache has been emptied, which it cannot see behind a proxy or in an HTTP cache.\n"
     "It then stops reporting keys there that it could not reach, and resyncs and prefills the cache.\n\n"
     "  -c, --config FILE  the daemon's config file\n"
     "      --cache NAME   which cache, if there are several\n"},
};

static const struct option OPTIONS[] = {
    {"config", required_argument, NULL, 'c'}, {"help", no_argument, NULL, 'h'},
    {"sample", required_argument, NULL, 's'}, {"rule", required_argument, NULL, 'n'},
    {"json", no_argument, NULL, 'j'},         {"repair", no_argument, NULL, 'r'},
    {"cache", required_argument, NULL, 'k'},  {0},
};

int command_fail(const struct error *error)
{
    fprintf(stderr, "stoker: %s\n", error->text);
    return error->kind == ERROR_CONFIG ? EXIT_USAGE : EXIT_PROBLEM;
}

static void print_usage(FILE *out)
{
    fputs("Usage: stoker COMMAND -c FILE\n\nKeeps caches equal to a MySQL or MariaDB database.\n\n", out);
    for (size_t i = 0; i < COUNT(COMMANDS); i++)
        fprintf(out, "  %-8s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\nSee stoker COMMAND --help, and stoker --version.\n", out);
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT(COMMANDS); i++) {
        if (strcmp(COMMANDS[i].name, name) == 0)
            return &COMMANDS[i];
        nearest_offer(&nearest, COMMANDS[i].name);
    }
    if (nearest.best)
        error_set(error, ERROR_CONFIG, "there is no command %s: did you mean %s?", name, nearest.best);
    else
        error_set(error, ERROR_CONFIG, "there is no command %s: see stoker --help", name);
    return NULL;
}

struct arguments {
    struct invocation invocation;
    const char *config_path;
    bool help;
};

static bool take_option(struct arguments *arguments, int letter, struct error *error)
{
    char *end;
    switch (letter) {
    case 'c':
        arguments->config_path = optarg;
        return true;
    case 'n':
        arguments->invocation.rule = optarg;
        return true;
    case 'k':
        arguments->invocation.cache = optarg;
        return true;
    case 's':
        arguments->invocation.sample = strtoul(optarg, &end, 10);
        return (optarg[0] >= '1' && optarg[0] <= '9' && !*end) ||
               MISCONFIGURED(error, "--sample takes a number of keys, such as 1000, not \"%s\"", optarg);
    default:
        *(letter == 'h'   ? &arguments->help
          : letter == 'j' ? &arguments->invocation.json
                          : &arguments->invocation.repair) = true;
        return true;
    }
}

/* argv[0] is the command's name. */
static bool parse(const struct command *command, int argc, char **argv, struct arguments *arguments,
                  struct error *error)
{
    for (int letter, at = 1; (letter = getopt_long(argc, argv, "+:c:h", OPTIONS, NULL)) != -1; at = optind) {
        if (letter == ':')
            return MISCONFIGURED(error, "%s needs a value: see stoker %s --help", argv[at], command->name);
        if (!strchr(command->letters, letter))
            return MISCONFIGURED(error, "%s has no option %s: see stoker %s --help", command->name, argv[at],
                                 command->name);
        if (!take_option(arguments, letter, error))
            return false;
    }
    if (optind < argc)
        return MISCONFIGURED(error, "unexpected argument \"%s\": the config file goes after -c", argv[optind]);
    return arguments->help || arguments->config_path ||
           MISCONFIGURED(error, "%s needs a config file: stoker %s -c FILE", command->name, command->name);
}

static int run_command(const struct command *command, const struct arguments *arguments)
{
    struct invocation invocation = arguments->invocation;
    struct error error;
    struct rules rules = {0};
    struct config *config = config_load(arguments->config_path, &error);
    invocation.config = config;
    invocation.rules = &rules;
    signal(SIGPIPE, SIG_IGN);
    mysql_library_init(0, NULL, NULL);
    int status = config && rules_load(&rules, config, &error) ? command->run(&invocation) : command_fail(&error);
    mysql_library_end();
    rules_free(&rules);
    config_free(config);
    return status;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("stoker " STOKER_VERSION);
        return EXIT_SUCCESS;
    }
    struct error error;
    struct arguments arguments = {0};
    const struct command *command = find_command(argv[1], &error);
    if (!command || !parse(command, argc - 1, argv + 1, &arguments, &error))
        return command_fail(&error);
    if (!arguments.help)
        return run_command(command, &arguments);
    fputs(command->help, stdout);
    return EXIT_SUCCESS;
}
