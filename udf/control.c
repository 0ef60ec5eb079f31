/* The functions that set up the plugin, or ask about it. Those that set return 0 on success. */
#include "failures.h"
#include "handlers.h"
#include "pool.h"

bool handle_servers_set(struct call *call)
{
    call->number = !pool_set_servers(call_text(call));
    return true;
}

bool handle_server_count(struct call *call)
{
    call->number = (long long)pool_server_count();
    return true;
}

bool handle_behavior_set(struct call *call)
{
    struct text name = call_text(call);
    call->number = !pool_set_behavior(name, call_text(call));
    return true;
}

bool handle_behavior_get(struct call *call)
{
    return pool_print_behavior(call_text(call), call->out);
}

bool handle_list(struct call *call)
{
    if (call->variant == LIST_BEHAVIORS)
        behaviors_list(call->out);
    else
        behaviors_list_values(call->variant == LIST_HASHES ? MEMCACHED_BEHAVIOR_HASH : MEMCACHED_BEHAVIOR_DISTRIBUTION,
                              call->out);
    return true;
}

bool handle_version(struct call *call)
{
    return fputs(call->variant == VERSION_OF_PLUGIN ? STOKER_VERSION : memcached_lib_version(), call->out) >= 0;
}

bool handle_failures(struct call *call)
{
    call->number = (long long)failures_count();
    return true;
}

bool handle_last_error(struct call *call)
{
    char text[FAILURE_SIZE];
    failures_copy_last(text);
    return text[0] && fputs(text, call->out) >= 0;
}
