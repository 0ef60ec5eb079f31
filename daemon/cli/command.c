#include "cli/command.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "config/quantity.h"

const char *command_option(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->options.count; i-- > 0;)
        if (strcmp(invocation->options.at[i].name, name) == 0)
            return invocation->options.at[i].text;
    return NULL;
}

bool command_count(const struct invocation *invocation, const char *name, size_t *count, struct error *error)
{
    const char *text = command_option(invocation, name);
    double number = text ? quantity_parse(text, QUANTITY_NUMBER) : (double)*count;
    if (text && !(number >= 1 && number <= 1e15))
        return MISCONFIGURED(error, "--%s takes a number, such as 1000, not \"%s\"", name, text);
    *count = text ? (size_t)number : *count;
    return true;
}

bool command_duration(const struct invocation *invocation, const char *name, int64_t *duration_ms, struct error *error)
{
    const char *text = command_option(invocation, name);
    double number = text ? quantity_parse(text, QUANTITY_DURATION) : 0;
    if (!(number >= 0 && number <= 1e15))
        return MISCONFIGURED(error, "--%s takes a duration, such as 30s, not \"%s\"", name, text);
    *duration_ms = text ? (int64_t)number : *duration_ms;
    return true;
}

int command_catch_signals(bool with_hangup)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (with_hangup)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

int command_fail(const struct error *error)
{
    fprintf(stderr, "stoker: %s\n", error->text);
    return command_status(error->kind);
}
