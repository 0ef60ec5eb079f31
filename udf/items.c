/* The functions that read and write keys. */
#include <time.h>

#include "failures.h"
#include "handlers.h"
#include "memcached_key.h"
#include "pool.h"

struct request {
    struct call *call;
    struct server *server;
    struct text key, value;
    time_t expiry;
    uint64_t number; /* a CAS value, or a step */
    bool down;
};

static bool begin(struct request *request, struct call *call)
{
    *request = (struct request){call, .key = call_text(call)};
    if (!request->key.data || !memcached_is_key(request->key.data, request->key.size))
        return failure("a key was NULL, empty or over 250 bytes, or had a space or a control character");
    if (call->by_key && call->master.size == 0)
        return failure("a master key was NULL or empty");
    return (request->server = pool_place(call->by_key ? call->master : request->key)) != NULL;
}

static enum outcome perform(struct request *request, bool repeatable, exchange_fn *exchange)
{
    return server_call(request->server, pool_timeout_ms(), repeatable, exchange, request);
}

/* Never negative: libmemcached would print a number that the server rejects, and the value would run as commands. */
static time_t expiry_of(long long ttl)
{
    enum { PLAINLY_A_TIME = 1000000000 }; /* 2001 as a time, and 31 years as a duration */
    if (ttl < 0)
        return MEMCACHED_LONGEST_TTL + 1; /* in 1970 */
    if (ttl > MEMCACHED_LONGEST_TTL && ttl < PLAINLY_A_TIME)
        ttl += time(NULL);
    return ttl < INT32_MAX ? (time_t)ttl : INT32_MAX;
}

static memcached_return_t send_store(memcached_st *client, void *context)
{
    static memcached_return_t (*const commands[])(memcached_st *, const char *, size_t, const char *, size_t, time_t,
                                                  uint32_t) = {
        [STORE_SET] = memcached_set,       [STORE_ADD] = memcached_add,         [STORE_REPLACE] = memcached_replace,
        [STORE_APPEND] = memcached_append, [STORE_PREPEND] = memcached_prepend,
    };
    const struct request *r = context;
    if (r->call->variant == STORE_CAS)
        return memcached_cas(client, r->key.data, r->key.size, r->value.data, r->value.size, r->expiry, 0, r->number);
    return commands[r->call->variant](client, r->key.data, r->key.size, r->value.data, r->value.size, r->expiry, 0);
}

static memcached_return_t send_delete(memcached_st *client, void *context)
{
    const struct request *r = context;
    return memcached_delete(client, r->key.data, r->key.size, 0);
}

/* If the new value cannot be stored, the old one must not stay, unless the caller was unsure of it anyway. */
bool handle_store(struct call *call)
{
    struct request request;
    if (!begin(&request, call))
        return true;
    request.value = call_text(call);
    request.number = call->variant == STORE_CAS ? (uint64_t)call_number(call, 0) : 1;
    request.expiry = expiry_of(call_number(call, 0));
    if (request.number == 0) /* no item has it, and libmemcached would leave it out of the command */
        return true;
    bool overwrites = call->variant == STORE_SET || call->variant == STORE_REPLACE;
    enum outcome outcome = request.value.data ? perform(&request, overwrites, send_store) : OUTCOME_REFUSED;
    if (outcome == OUTCOME_REFUSED && call->variant != STORE_ADD && call->variant != STORE_CAS)
        perform(&request, true, send_delete);
    call->number = outcome == OUTCOME_DONE;
    return true;
}

bool handle_delete(struct call *call)
{
    struct request request;
    call->number = begin(&request, call) && perform(&request, true, send_delete) == OUTCOME_DONE;
    return true;
}

static memcached_return_t send_fetch(memcached_st *client, void *context)
{
    struct request *r = context;
    memcached_return_t result = memcached_mget(client, &r->key.data, &r->key.size, 1), end;
    memcached_result_st *item = memcached_failed(result) ? NULL : memcached_fetch_result(client, NULL, &result);
    if (!item)
        return result == MEMCACHED_END ? MEMCACHED_NOTFOUND : result;
    memcached_result_free(memcached_fetch_result(client, NULL, &end));
    bool whole = end == MEMCACHED_END || end == MEMCACHED_NOTFOUND;
    if (whole && r->call->variant == FETCH_CAS)
        r->call->number = (long long)memcached_result_cas(item);
    else if (whole && memcached_result_length(item) > 0)
        fwrite(memcached_result_value(item), 1, memcached_result_length(item), r->call->out);
    memcached_result_free(item);
    return whole ? MEMCACHED_SUCCESS : MEMCACHED_PROTOCOL_ERROR;
}

bool handle_fetch(struct call *call)
{
    struct request request;
    return (begin(&request, call) && perform(&request, true, send_fetch) == OUTCOME_DONE) || call->variant == FETCH_CAS;
}

static memcached_return_t send_count(memcached_st *client, void *context)
{
    struct request *r = context;
    uint64_t value = 0;
    memcached_return_t result = (r->down ? memcached_decrement_by_key : memcached_increment_by_key)(
        client, r->key.data, r->key.size, r->key.data, r->key.size, r->number, &value); /* these take 64 bits */
    r->call->number = (long long)value;
    return result;
}

bool handle_count(struct call *call)
{
    struct request request;
    if (!begin(&request, call))
        return false;
    if (call->args->count > 1 && !call->args->values[1])
        return failure("a counter's step was NULL");
    long long step = call_number(call, 1);
    request.down = (call->variant == COUNT_DOWN) != (step < 0);
    request.number = step < 0 ? -(uint64_t)step : (uint64_t)step;
    return perform(&request, false, send_count) == OUTCOME_DONE;
}
