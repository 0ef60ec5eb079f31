#include "admin/control.h"

#include "base/alloc.h"

struct command_call {
    enum core_command command;
    const char *rule, *cache;
    bool done;
    struct error error;
};

static void run_on_loop(struct engine *engine, void *context)
{
    struct command_call *call = context;
    if (!engine->core)
        call->done = FAIL(&call->error, "this daemon is standing by: ask the one that has the lock");
    else
        call->done =
            core_command(engine->core, call->command, call->rule, call->cache) ||
            MISCONFIGURED(&call->error,
                          "the running daemon has no such rule or cache: if the config has changed, reload it");
}

bool control_serve(struct engine *engine, struct evhttp_request *request)
{
    static const char *const paths[] = {
        [COMMAND_RESYNC] = "/resync", [COMMAND_PREFILL] = "/prefill", [COMMAND_FLUSHED] = "/flushed"};
    struct command_call call = {0};
    struct evkeyvalq query;
    while (call.command < COUNT(paths) && strcmp(http_path(request), paths[call.command]) != 0)
        call.command++;
    if (call.command == COUNT(paths))
        return false;
    bool is_valid = http_read_query(request, &query);
    call.rule = evhttp_find_header(&query, "rule");
    call.cache = evhttp_find_header(&query, "cache");
    if (!is_valid)
        error_set(&call.error, ERROR_CONFIG, "the query is malformed");
    else if (!engine_call(engine, run_on_loop, &call))
        error_set(&call.error, ERROR_TRANSIENT, HTTP_NO_ENGINE);
    http_reply(request,
               call.done                         ? HTTP_OK
               : call.error.kind == ERROR_CONFIG ? HTTP_BADREQUEST
                                                 : HTTP_INTERNAL,
               HTTP_TEXT, slice_of(call.error.text));
    evhttp_clear_headers(&query);
    return true;
}
