#include "admin/control.h"

#include <event2/event.h>
#include <unistd.h>

#include "admin/control_http.h"
#include "admin/control_summary.h"
#include "admin/control_waits.h"
#include "base/alloc.h"
#include "engine/orders.h"

struct control {
    struct engine *engine;
    struct event_base *base;
    struct evhttp *http;
    struct waits *waits;
    struct thread thread;
};

static const struct endpoint {
    const char *path;
    page_fn *page;
    enum order order;
} ENDPOINTS[] = {
    {"/status", .page = page_status},   {"/summary", .page = page_summary},   {"/progress", .page = page_progress},
    {"/resync", .order = ORDER_RESYNC}, {"/prefill", .order = ORDER_PREFILL}, {"/flushed", .order = ORDER_FLUSHED},
};

struct visit {
    const struct endpoint *endpoint;
    struct evkeyvalq query;
    struct buf body;
    int code;
};

static void visit_engine(struct engine *engine, void *context)
{
    struct visit *visit = context;
    struct error error;
    if (visit->endpoint->page) {
        visit->code = visit->endpoint->page(engine, &visit->body) ? HTTP_OK : HTTP_SERVUNAVAIL;
    } else if (orders_give(engine, visit->endpoint->order, evhttp_find_header(&visit->query, "rule"),
                           evhttp_find_header(&visit->query, "cache"), &error)) {
        visit->code = HTTP_OK;
    } else {
        visit->code = error.kind == ERROR_CONFIG ? HTTP_BADREQUEST : HTTP_INTERNAL;
        buf_add_text(&visit->body, error.text);
    }
}

static void serve(struct evhttp_request *request, void *context)
{
    struct control *control = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    struct visit visit = {.code = HTTP_INTERNAL};
    if (path && strcmp(path, "/wait") == 0) {
        waits_serve(control->waits, request);
        return;
    }
    for (size_t i = 0; path && i < COUNT(ENDPOINTS); i++)
        if (strcmp(path, ENDPOINTS[i].path) == 0)
            visit.endpoint = &ENDPOINTS[i];
    if (!http_read_query(request, &visit.query) || !visit.endpoint)
        buf_add_text(&visit.body, "the daemon does not know this request: is it another version?");
    else if (!engine_call(control->engine, visit_engine, &visit))
        buf_add_text(&visit.body, "stoker's main thread does not respond");
    http_reply(request, visit.code, HTTP_TEXT, buf_slice(&visit.body));
    evhttp_clear_headers(&visit.query);
    buf_free(&visit.body);
}

static void stop(evutil_socket_t fd, short events, void *base)
{
    (void)fd;
    (void)events;
    event_base_loopbreak(base);
}

static void run(void *context)
{
    struct control *control = context;
    event_base_once(control->base, control->thread.stop_bell, EV_READ, stop, control->base, NULL);
    event_base_dispatch(control->base);
}

struct control *control_start(struct engine *engine)
{
    struct control *control = xcalloc(1, sizeof *control);
    control->engine = engine;
    if (!(control->base = event_base_new()) || !(control->http = evhttp_new(control->base)) ||
        evhttp_accept_socket(control->http, dup(engine->state_dir.listener)) != 0)
        abort();
    control->waits = waits_new(control->base, engine);
    evhttp_set_gencb(control->http, serve, control);
    thread_start(&control->thread, "control", run, control);
    return control;
}

void control_stop(struct control *control)
{
    if (!control)
        return;
    thread_stop(&control->thread);
    waits_free(control->waits);
    evhttp_free(control->http);
    event_base_free(control->base);
    free(control);
}
