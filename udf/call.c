#include "call.h"

#include <stdlib.h>

#include "failures.h"
#include "pool.h"

enum { LONGEST_RESULT = 1 << 30 };

struct text call_text(struct call *call)
{
    unsigned index = call->next++;
    const char *data = call->args->values[index];
    return (struct text){data, data ? call->args->sizes[index] : 0};
}

long long call_number(struct call *call, long long fallback)
{
    unsigned index = call->next++;
    if (index < call->args->count && call->args->values[index])
        memcpy(&fallback, call->args->values[index], sizeof fallback);
    return fallback;
}

/* Only here can a function raise an error, so a list that is already known is checked here too. */
static bool allows(struct text list, char *message)
{
    char reason[FAILURE_SIZE];
    for (struct endpoint endpoint; list.data;) {
        if (!pool_next_allowed(&list, &endpoint)) {
            failures_copy_last(reason);
            snprintf(message, UDF_MESSAGE_SIZE, "%.*s", (int)strcspn(reason, ";"), reason);
            return false;
        }
    }
    return true;
}

bool call_init(const struct function *function, bool returns_text, struct udf_init *init, struct udf_args *args,
               char *message)
{
    if (args->count < strcspn(function->arguments, "N") || args->count > strlen(function->arguments)) {
        snprintf(message, UDF_MESSAGE_SIZE, "its arguments are (%s%s)",
                 function->arguments[0] == 'm' ? "master_key, " : "", function->usage);
        return true;
    }
    for (unsigned i = 0; i < args->count; i++) {
        char letter = function->arguments[i];
        if (letter == 's' && args->types[i] == UDF_TEXT &&
            !allows((struct text){args->values[i], args->sizes[i]}, message))
            return true;
        args->types[i] = letter == 'n' || letter == 'N' ? UDF_INTEGER : UDF_TEXT; /* the server converts each value */
    }
    init->maybe_null = true;
    init->is_constant = false;
    init->own = NULL;
    if (returns_text)
        init->max_length = LONGEST_RESULT;
    return false;
}

static bool run(const struct function *function, struct call *call)
{
    call->variant = function->variant;
    call->by_key = function->arguments[0] == 'm';
    if (call->by_key)
        call->master = call_text(call);
    return function->handler(call);
}

long long call_for_number(const struct function *function, const struct udf_args *args, char *is_null)
{
    struct call call = {.args = args};
    *is_null = (char)!run(function, &call);
    return call.number;
}

char *call_for_text(const struct function *function, struct udf_init *init, const struct udf_args *args,
                    unsigned long *size, char *is_null)
{
    size_t written = 0;
    call_deinit(init);
    struct call call = {.args = args, .out = open_memstream(&init->own, &written)};
    bool known = call.out && run(function, &call);
    if (!call.out || (ferror(call.out) | fclose(call.out)) || !init->own)
        known = failure("out of memory");
    *size = known ? written : 0;
    *is_null = (char)!known;
    return known ? init->own : NULL;
}

void call_deinit(struct udf_init *init)
{
    free(init->own);
    init->own = NULL;
}
