/* The functions that read a cache server's statistics. */
#include <stdlib.h>

#include "failures.h"
#include "handlers.h"
#include "pool.h"

struct survey {
    FILE *out;
    const struct text *wanted; /* one statistic's name, or NULL for all */
    bool found;
};

static memcached_return_t note(const memcached_instance_st *server, const char *name, size_t name_size,
                               const char *value, size_t value_size, void *context)
{
    struct survey *survey = context;
    (void)server;
    if (!survey->wanted) {
        fprintf(survey->out, "\t%.*s: %.*s\n", (int)name_size, name, (int)value_size, value);
    } else if (!survey->found && survey->wanted->size == name_size &&
               memcmp(survey->wanted->data, name, name_size) == 0) {
        fwrite(value, 1, value_size, survey->out);
        survey->found = true;
    }
    return MEMCACHED_SUCCESS;
}

static memcached_return_t send_stats(memcached_st *client, void *context)
{
    return memcached_stat_execute(client, NULL, note, context);
}

bool handle_stats(struct call *call)
{
    struct text list = call_text(call);
    do {
        struct endpoint endpoint;
        struct server *server = pool_next_allowed(&list, &endpoint);
        if (!server)
            return false;
        fprintf(call->out, "Server: %s (%u)\n", endpoint.host, endpoint.port);
        if (server_call(server, pool_timeout_ms(), true, send_stats, &(struct survey){.out = call->out}) !=
            OUTCOME_DONE)
            fputs("\tno answer\n", call->out);
    } while (list.data);
    return true;
}

bool handle_stat_value(struct call *call)
{
    struct text list = call_text(call), name = call_text(call);
    struct survey survey = {call->out, .wanted = &name};
    struct endpoint endpoint;
    struct server *server = pool_next_allowed(&list, &endpoint);
    if (server && list.data)
        return failure("memc_stat_get_value takes one server");
    return server && name.size > 0 &&
           server_call(server, pool_timeout_ms(), true, send_stats, &survey) == OUTCOME_DONE && survey.found;
}

bool handle_stat_keys(struct call *call)
{
    memcached_return_t result;
    memcached_st *client = memcached_create(NULL);
    char **names = client ? memcached_stat_get_keys(client, NULL, &result) : NULL;
    bool listed = names != NULL;
    for (size_t i = 0; names && names[i]; i++)
        fprintf(call->out, "%s\n", names[i]);
    free(names);
    memcached_free(client);
    return listed || failure("out of memory");
}
