#include "config/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

static struct problem *insert(struct problems *problems, struct problem fresh, const char *format, va_list args)
{
    char text[sizeof(struct error){0}.text];
    vsnprintf(text, sizeof text, format, args);
    size_t place = problems->count;
    while (place > 0 && problems->at[place - 1].line > fresh.line)
        place--;
    for (size_t i = place; i-- > 0 && problems->at[i].line == fresh.line;)
        if (strcmp(problems->at[i].text, text) == 0)
            return &problems->at[i];
    problems->at = array_grow(problems->at, problems->count, sizeof fresh);
    memmove(problems->at + place + 1, problems->at + place, (problems->count++ - place) * sizeof fresh);
    fresh.text = xstrdup(text);
    problems->at[place] = fresh;
    return &problems->at[place];
}

struct problem *problems_add(struct problems *problems, enum error_kind kind, unsigned line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct problem *problem = insert(problems, (struct problem){.kind = kind, .line = line}, format, args);
    va_end(args);
    return problem;
}

struct problem *problems_warn(struct problems *problems, unsigned line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    struct problem *problem = insert(problems, (struct problem){.is_warning = true, .line = line}, format, args);
    va_end(args);
    return problem;
}

void problems_note(struct problems *problems, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (vasprintf(APPEND(problems->notes, problems->note_count), format, args) < 0)
        abort();
    va_end(args);
}

void problem_set_sql(struct problem *problem, const char *sql)
{
    free(problem->sql);
    problem->sql = xstrdup(sql);
}

void problems_free(struct problems *problems)
{
    for (size_t i = 0; i < problems->count; i++) {
        free(problems->at[i].text);
        free(problems->at[i].sql);
    }
    free(problems->at);
    free_strings(problems->notes, problems->note_count);
    *problems = (struct problems){.path = problems->path};
}

void problems_describe(const struct problems *problems, const struct problem *problem, struct error *error)
{
    error_set(error, problem->kind, "%s%s%s", problem->text, problem->sql ? ": " : "",
              problem->sql ? problem->sql : "");
    if (problem->line && problems->path[0])
        error_prefix(error, "%s:%u", problems->path, problem->line);
}

static bool stops_daemon(const struct problem *problem)
{
    return !problem->is_warning && problem->kind != ERROR_TRANSIENT;
}

bool problems_conclude(const struct problems *problems, struct error *error)
{
    size_t last = problems->count;
    enum error_kind gravest = ERROR_TRANSIENT;
    for (size_t i = 0; i < problems->count; i++) {
        if (stops_daemon(&problems->at[i])) {
            last = i;
            gravest = problems->at[i].kind > gravest ? problems->at[i].kind : gravest;
        }
    }
    for (size_t i = 0; i < problems->count; i++) {
        struct error other;
        problems_describe(problems, &problems->at[i], i == last ? error : &other);
        if (i != last && stops_daemon(&problems->at[i]))
            log_error("%s", other.text);
        else if (i != last)
            log_warn("%s", other.text);
    }
    if (last < problems->count)
        error->kind = gravest;
    return last == problems->count;
}
