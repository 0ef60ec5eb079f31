#include <errno.h>
#include <getopt.h>
#include <mysql.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "cli/command.h"

static const struct command *const COMMANDS[] = {&INIT_COMMAND,   &CHECK_COMMAND,  &RUN_COMMAND,     &STATUS_COMMAND,
                                                 &WAIT_COMMAND,   &TAIL_COMMAND,   &EXPLAIN_COMMAND, &VERIFY_COMMAND,
                                                 &RESYNC_COMMAND, &FLUSHED_COMMAND};

static void print_usage(FILE *out)
{
    fputs("Usage: stoker COMMAND [-c FILE]\n\nKeeps caches equal to a MySQL or MariaDB database.\n\n", out);
    for (size_t i = 0; i < COUNT(COMMANDS); i++)
        fprintf(out, "  %-8s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("\nSee stoker COMMAND --help, and stoker --version.\n", out);
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT(COMMANDS); i++) {
        if (strcmp(COMMANDS[i]->name, name) == 0)
            return COMMANDS[i];
        nearest_offer(&nearest, COMMANDS[i]->name);
    }
    if (strcmp(name, "reload") == 0)
        error_set(error, ERROR_CONFIG, "there is no command reload: send the daemon SIGHUP, or use systemctl reload");
    else if (nearest.best)
        error_set(error, ERROR_CONFIG, "there is no command %s: did you mean %s?", name, nearest.best);
    else
        error_set(error, ERROR_CONFIG, "there is no command %s: see stoker --help", name);
    return NULL;
}

enum { MAX_OPTIONS = 32 };

/* A command's options, for getopt_long(). Their names point into `text`. */
struct option_table {
    struct option at[MAX_OPTIONS];
    char text[512];
};

static void list_options(struct option_table *table, const struct command *command)
{
    struct option *option = table->at;
    *table = (struct option_table){0};
    snprintf(table->text, sizeof table->text, "help %s %s",
             command->config == CONFIG_UNUSED ? "" : "config=", command->options);
    for (char *rest = table->text, *name; (name = strtok_r(NULL, " ", &rest)); option++) {
        *option = (struct option){name, .has_arg = strchr(name, '=') ? required_argument : no_argument};
        name[strcspn(name, "=")] = '\0';
    }
}

static bool use_default_config(const struct command *command, struct invocation *invocation, struct error *error)
{
    invocation->config_path = DEFAULT_CONFIG;
    return access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT ||
           MISCONFIGURED(error,
                         "%s needs a config file, and there is no " DEFAULT_CONFIG " in this directory: name one with "
                         "stoker %s -c FILE, or write one with stoker init",
                         command->name, command->name);
}

/* argv[0] is the command's name. */
static bool parse(const struct command *command, const struct option_table *table, int argc, char **argv,
                  struct invocation *invocation, struct error *error)
{
    const char *letters = command->config == CONFIG_UNUSED ? "-:h" : "-:c:h";
    for (int letter, index = 0, at = 1; (letter = getopt_long(argc, argv, letters, table->at, &index)) != -1;
         at = optind) {
        if (letter == ':')
            return MISCONFIGURED(error, "%s needs a value: see stoker %s --help", argv[at], command->name);
        if (letter == '?') /* without its value, which may be a password */
            return MISCONFIGURED(error, "%s has no option %.*s: see stoker %s --help", command->name,
                                 argv[at][1] == '-' ? (int)strcspn(argv[at], "=") : 2, argv[at], command->name);
        const char *name = letter == 'c' ? "config" : letter == 'h' ? "help" : table->at[index].name;
        if (letter == 1)
            *APPEND(invocation->words.at, invocation->words.count) = optarg;
        else
            *APPEND(invocation->options.at, invocation->options.count) =
                (struct pair){(char *)name, optarg ? optarg : ""};
    }
    while (optind < argc)
        *APPEND(invocation->words.at, invocation->words.count) = argv[optind++];
    invocation->config_path = command_option(invocation, "config");
    if (invocation->words.count > 0 && !command->takes_words)
        return MISCONFIGURED(error, "unexpected argument \"%s\": %s", invocation->words.at[0],
                             command->config == CONFIG_UNUSED
                                 ? "a database goes after --database, and the file after --output"
                             : !invocation->config_path          ? "the config file goes after -c"
                             : strstr(command->options, "rule=") ? "a rule goes after --rule"
                                                                 : "see --help");
    return command_option(invocation, "help") || invocation->config_path || command->config == CONFIG_UNUSED ||
           use_default_config(command, invocation, error);
}

/* Reports every mistake, and not only the first. */
static struct config *load(const char *path, struct rules *rules, bool *valid, struct error *error)
{
    struct problems problems = {.path = path};
    struct config *config = config_salvage(&problems);
    if (config)
        rules_salvage(rules, config, &problems);
    *valid = problems_conclude(&problems, error);
    problems_free(&problems);
    return config;
}

static int run_command(const struct command *command, struct invocation invocation)
{
    struct error error;
    struct rules rules = {0};
    bool valid = true;
    struct config *config =
        command->config == CONFIG_LOADED ? load(invocation.config_path, &rules, &valid, &error) : NULL;
    invocation.config = config;
    invocation.rules = &rules;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error, not the end of the process */
    mysql_library_init(0, NULL, NULL);
    int status = valid ? command->run(&invocation) : command_fail(&error);
    mysql_library_end();
    rules_free(&rules);
    config_free(config);
    return status;
}

static int invoke(const struct command *command, int argc, char **argv)
{
    struct option_table table;
    struct invocation invocation = {0};
    struct error error;
    int status = EXIT_SUCCESS;
    list_options(&table, command);
    if (!parse(command, &table, argc, argv, &invocation, &error))
        status = command_fail(&error);
    else if (command_option(&invocation, "help"))
        fputs(command->help, stdout);
    else
        status = run_command(command, invocation);
    free(invocation.options.at);
    free(invocation.words.at);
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
    const struct command *command = find_command(argv[1], &error);
    return command ? invoke(command, argc - 1, argv + 1) : command_fail(&error);
}
