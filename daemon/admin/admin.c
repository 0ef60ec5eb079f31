#include "admin/admin.h"

#include <event2/event.h>
#include <unistd.h>

#include "admin/assets.h"
#include "admin/control.h"
#include "admin/http.h"
#include "admin/pages.h"
#include "admin/waits.h"
#include "base/alloc.h"

enum { CLIENT_TIMEOUT_S = 10, MAX_HEADERS_SIZE = 16 << 10 };

struct admin {
    struct engine *engine;
    struct event_base *base;
    struct evhttp *public, *control;
    struct waits *waits;
    struct thread thread;
};

static const struct endpoint {
    const char *path, *type;
    page_fn *page;
    bool is_control;
} ENDPOINTS[] = {
    {"/healthz", HTTP_TEXT, .page = page_health},
    {"/readyz", HTTP_TEXT, .page = page_readiness},
    {"/status", "application/json", .page = page_status},
    {"/history", "application/json", .page = page_history},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", .page = page_metrics},
    {"/summary", HTTP_TEXT, page_summary, .is_control = true},
    {"/progress", HTTP_TEXT, page_progress, .is_control = true},
};

struct visit {
    const struct endpoint *endpoint;
    struct buf body;
    bool yes;
};

static void render(struct engine *engine, void *context)
{
    struct visit *visit = context;
    visit->yes = visit->endpoint->page(engine, &visit->body);
}

static void serve(struct admin *admin, struct evhttp_request *request, bool is_control)
{
    const char *path = http_path(request);
    const struct asset *asset = asset_find(path);
    struct visit visit = {0};
    for (size_t i = 0; i < COUNT(ENDPOINTS); i++)
        if (strcmp(path, ENDPOINTS[i].path) == 0 && (is_control || !ENDPOINTS[i].is_control))
            visit.endpoint = &ENDPOINTS[i];
    if (asset)
        http_reply(request, HTTP_OK, asset->type, asset->body);
    else if (strcmp(path, "/wait") == 0 && engine_has_source(admin->engine))
        waits_serve(admin->waits, request);
    else if (!visit.endpoint)
        http_reply(request, HTTP_NOTFOUND, HTTP_TEXT,
                   slice_of("There are /, /healthz, /readyz, /status, /history, /metrics and /wait.\n"));
    else if (!engine_call(admin->engine, render, &visit))
        http_reply(request, is_control ? HTTP_INTERNAL : HTTP_SERVUNAVAIL, HTTP_TEXT, slice_of(HTTP_NO_ENGINE));
    else
        http_reply(request, visit.yes ? HTTP_OK : HTTP_SERVUNAVAIL, visit.endpoint->type, buf_slice(&visit.body));
    buf_free(&visit.body);
}

static void serve_public(struct evhttp_request *request, void *admin)
{
    serve(admin, request, false);
}

static void serve_control(struct evhttp_request *request, void *context)
{
    struct admin *admin = context;
    if (!control_serve(admin->engine, request))
        serve(admin, request, true);
}

static void stop(evutil_socket_t fd, short events, void *base)
{
    (void)fd;
    (void)events;
    event_base_loopbreak(base);
}

static void run(void *context)
{
    struct admin *admin = context;
    event_base_once(admin->base, admin->thread.stop_bell, EV_READ, stop, admin->base, NULL);
    event_base_dispatch(admin->base);
}

/* Takes the listener, unless it is -1. */
static struct evhttp *listen_on(struct admin *admin, int listener, void (*handler)(struct evhttp_request *, void *))
{
    struct evhttp *http = evhttp_new(admin->base);
    if (!http || (listener >= 0 && evhttp_accept_socket(http, listener) != 0))
        abort();
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_timeout(http, CLIENT_TIMEOUT_S);
    evhttp_set_max_headers_size(http, MAX_HEADERS_SIZE);
    evhttp_set_max_body_size(http, 0);
    evhttp_set_gencb(http, handler, admin);
    return http;
}

struct admin *admin_start(struct engine *engine, struct error *error)
{
    const struct addresses *address = &engine->config->admin;
    int listener = address->count > 0 ? net_listen(address->at, error) : -1;
    if (address->count > 0 && listener < 0) {
        error_prefix(error, "admin");
        return NULL;
    }
    struct admin *admin = xcalloc(1, sizeof *admin);
    admin->engine = engine;
    if (!(admin->base = event_base_new()))
        abort();
    admin->waits = waits_new(admin->base, engine);
    admin->public = listen_on(admin, listener, serve_public);
    admin->control = listen_on(admin, engine_has_source(engine) ? dup(engine->state_dir.listener) : -1, serve_control);
    thread_start(&admin->thread, "admin", run, admin);
    return admin;
}

void admin_stop(struct admin *admin)
{
    if (!admin)
        return;
    thread_stop(&admin->thread);
    waits_dismiss(admin->waits);
    event_base_loop(admin->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    waits_free(admin->waits);
    evhttp_free(admin->public);
    evhttp_free(admin->control);
    event_base_free(admin->base);
    free(admin);
}
