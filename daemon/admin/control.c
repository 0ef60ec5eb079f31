#include "admin/control.h"

#include "base/alloc.h"
#include "engine/orders.h"

struct errand {
    enum order order;
    struct evkeyvalq query;
    bool done;
    struct error error;
};

static void give(struct engine *engine, void *context)
{
    struct errand *errand = context;
    errand->done = orders_give(engine, errand->order, evhttp_find_header(&errand->query, "rule"),
                               evhttp_find_header(&errand->query, "cache"), &errand->error);
}

bool control_serve(struct engine *engine, struct evhttp_request *request)
{
    static const char *const paths[] = {
        [ORDER_RESYNC] = "/resync", [ORDER_PREFILL] = "/prefill", [ORDER_FLUSHED] = "/flushed"};
    struct errand errand = {0};
    while (errand.order < COUNT(paths) && strcmp(http_path(request), paths[errand.order]) != 0)
        errand.order++;
    if (errand.order == COUNT(paths))
        return false;
    if (!http_read_query(request, &errand.query))
        error_set(&errand.error, ERROR_CONFIG, "the query is malformed");
    else if (!engine_call(engine, give, &errand))
        error_set(&errand.error, ERROR_PASSING, HTTP_NO_ENGINE);
    http_reply(request,
               errand.done                         ? HTTP_OK
               : errand.error.kind == ERROR_CONFIG ? HTTP_BADREQUEST
                                                   : HTTP_INTERNAL,
               HTTP_TEXT, slice_of(errand.error.text));
    evhttp_clear_headers(&errand.query);
    return true;
}
