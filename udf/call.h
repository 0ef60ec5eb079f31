/* Between the server's calling convention and the functions' handlers. */
#pragma once

#include <stdio.h>

#include "abi.h"
#include "text.h"

struct call {
    const struct udf_args *args;
    unsigned next;      /* argument */
    int variant;        /* which of a handler's functions this is */
    struct text master; /* of a _by_key function */
    bool by_key;
    long long number; /* the result of an integer function */
    FILE *out;        /* that of a string function */
};

/* Returns false for a result of NULL. */
typedef bool handler_fn(struct call *call);

struct function {
    /*
     * A letter for each argument: m for a master key, t for text, s for a list of servers, n for a number, and N for
     * a last number that may be left out.
     */
    const char *arguments;
    const char *usage;
    handler_fn *handler;
    int variant;
};

/* These take the next argument. A number that is NULL or left out is `fallback`. */
struct text call_text(struct call *call);
long long call_number(struct call *call, long long fallback);

/* As the server calls NAME_init(), NAME() and NAME_deinit(). The first returns true to refuse the statement. */
bool call_init(const struct function *function, bool returns_text, struct udf_init *init, struct udf_args *args,
               char *message);
long long call_for_number(const struct function *function, const struct udf_args *args, char *is_null);
char *call_for_text(const struct function *function, struct udf_init *init, const struct udf_args *args,
                    unsigned long *size, char *is_null);
void call_deinit(struct udf_init *init);
