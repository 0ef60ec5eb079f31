/* What is wrong with a config, or with the servers that it names: all of it, each with its line in the file. */
#pragma once

#include <stddef.h>

#include "base/error.h"

struct problem {
    bool is_warning;
    enum error_kind kind; /* of an error. A transient one does not stop the daemon, which retries. */
    unsigned line;        /* 0 if it is about the file as a whole */
    char *text;           /* the cause and the fix */
    char *sql;            /* a statement that is the fix, or NULL */
};

/* Set `path`, and zero the rest. */
struct problems {
    const char *path;   /* "" for text that the user has not seen, whose lines are then not named */
    struct problem *at; /* in the order of their lines */
    size_t count;
    char **notes; /* findings that are no problem */
    size_t note_count;
};

/* Each returns the problem, valid until the next is added. The same text on the same line is kept once. */
struct problem *problems_add(struct problems *problems, enum error_kind kind, unsigned line, const char *format, ...)
    __attribute__((format(printf, 4, 5), returns_nonnull));
struct problem *problems_warn(struct problems *problems, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4), returns_nonnull));
void problems_note(struct problems *problems, const char *format, ...) __attribute__((format(printf, 2, 3)));
void problem_set_sql(struct problem *problem, const char *sql);
void problems_free(struct problems *problems);

/* The problem as one line, with its place. */
void problems_describe(const struct problems *problems, const struct problem *problem, struct error *error);

/*
 * For callers that have room for one error. Fails with the last problem that stops the daemon, if there is one, and
 * logs the others. The error's kind is the gravest of all.
 */
bool problems_conclude(const struct problems *problems, struct error *error);
