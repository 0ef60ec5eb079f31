#include "admin/admin.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

#include "admin/assets.h"
#include "admin/pages.h"
#include "base/alloc.h"

enum { CLIENT_TIMEOUT_S = 10, MAX_HEADERS_SIZE = 16 << 10 };

struct admin {
    struct engine *engine;
    struct event_base *base;
    struct evhttp *http;
    struct thread thread;
};

struct endpoint {
    const char *path, *type;
    page_fn *page;
};

struct visit {
    const struct endpoint *endpoint;
    struct buf body;
    bool yes;
};

#define TEXT "text/plain; charset=utf-8"

/* The page loads only its own files, and no text can become markup or a script. */
#define POLICY                                                                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "                    \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

static const struct endpoint ENDPOINTS[] = {
    {"/healthz", TEXT, page_health},
    {"/readyz", TEXT, page_readiness},
    {"/status", "application/json", page_status},
    {"/history", "application/json", page_history},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", page_metrics},
};

static void render(const struct engine *engine, void *context)
{
    struct visit *visit = context;
    visit->yes = visit->endpoint->page(engine, &visit->body);
}

static void reply(struct evhttp_request *request, int code, const char *type, struct slice body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy", POLICY);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    evhttp_send_reply(request, code, NULL, NULL);
}

static void serve(struct evhttp_request *request, void *context)
{
    struct admin *admin = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const struct asset *asset = path ? asset_find(path) : NULL;
    struct visit visit = {0};
    for (size_t i = 0; path && i < COUNT(ENDPOINTS); i++)
        if (strcmp(path, ENDPOINTS[i].path) == 0)
            visit.endpoint = &ENDPOINTS[i];
    if (asset)
        reply(request, HTTP_OK, asset->type, asset->body);
    else if (!visit.endpoint)
        reply(request, HTTP_NOTFOUND, TEXT,
              slice_of("There are /, /healthz, /readyz, /status, /history and /metrics.\n"));
    else if (!engine_inspect(admin->engine, render, &visit))
        reply(request, HTTP_SERVUNAVAIL, TEXT, slice_of("stoker's main thread does not respond\n"));
    else
        reply(request, visit.yes ? HTTP_OK : HTTP_SERVUNAVAIL, visit.endpoint->type, buf_slice(&visit.body));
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
    struct admin *admin = context;
    event_base_once(admin->base, admin->thread.stop_bell, EV_READ, stop, admin->base, NULL);
    event_base_dispatch(admin->base);
}

struct admin *admin_start(const struct address *address, struct engine *engine, struct error *error)
{
    int listener = net_listen(address, error);
    if (listener < 0) {
        error_prefix(error, "admin");
        return NULL;
    }
    struct admin *admin = xcalloc(1, sizeof *admin);
    admin->engine = engine;
    if (!(admin->base = event_base_new()) || !(admin->http = evhttp_new(admin->base)) ||
        evhttp_accept_socket(admin->http, listener) != 0)
        abort();
    evhttp_set_allowed_methods(admin->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_timeout(admin->http, CLIENT_TIMEOUT_S);
    evhttp_set_max_headers_size(admin->http, MAX_HEADERS_SIZE);
    evhttp_set_max_body_size(admin->http, 0);
    evhttp_set_gencb(admin->http, serve, admin);
    thread_start(&admin->thread, "admin", run, admin);
    return admin;
}

void admin_stop(struct admin *admin)
{
    if (!admin)
        return;
    thread_stop(&admin->thread);
    evhttp_free(admin->http);
    event_base_free(admin->base);
    free(admin);
}
