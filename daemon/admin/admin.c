#include "admin/admin.h"

#include <event2/event.h>
#include <unistd.h>

#include "admin/control.h"
#include "admin/http.h"
#include "admin/pages.h"
#include "admin/waits.h"
#include "base/alloc.h"

enum { CLIENT_TIMEOUT_S = 10, MAX_HEADERS_SIZE = 16 << 10 };

struct admin {
    struct engine *engine; /* only to make calls on its loop */
    bool has_source;
    struct event_base *base;
    struct evhttp *public, *control;
    struct waits *waits;
    struct thread thread;
};

static const struct endpoint {
    const char *path, *type;
    page_fn *page;
    enum status_scope scope;
    bool is_control; /* only the socket in `state_dir` has it */
} ENDPOINTS[] = {
    {"/healthz", HTTP_TEXT, page_health, .scope = STATUS_FOR_HEALTH},
    {"/readyz", HTTP_TEXT, page_readiness, .scope = STATUS_FOR_HEALTH},
    {"/status", "application/json", page_status, .scope = STATUS_ALL_ROUTES},
    {"/history", "application/json", page_history, .scope = STATUS_FOR_HEALTH},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", page_metrics, .scope = STATUS_ALL_ROUTES},
    {"/summary", HTTP_TEXT, page_summary, .scope = STATUS_ALL_ROUTES, .is_control = true},
    {"/progress", HTTP_TEXT, page_progress, .scope = STATUS_ALL_ROUTES, .is_control = true},
};

/* The files of the status page, which the build takes from page/. */
static const struct asset {
    const char *name, *text;
} ASSETS[] = {
#include "page_files.h"
};

static const struct asset *find_asset(const char *path)
{
    for (size_t i = 0; path[0] == '/' && i < COUNT(ASSETS); i++)
        if (strcmp(ASSETS[i].name, path[1] ? path + 1 : "index.html") == 0)
            return &ASSETS[i];
    return NULL;
}

static const char *type_of(const struct asset *asset)
{
    static const char *const types[][2] = {
        {".css", "text/css; charset=utf-8"}, {".js", "text/javascript; charset=utf-8"}, {".svg", "image/svg+xml"}};
    for (size_t i = 0; i < COUNT(types); i++)
        if (slice_ends(slice_of(asset->name), slice_of(types[i][0])))
            return types[i][1];
    return "text/html; charset=utf-8";
}

static void serve_page(struct admin *admin, struct evhttp_request *request, const struct endpoint *endpoint,
                       bool is_control)
{
    struct status *status = status_fetch(admin->engine, endpoint->scope);
    if (!status) {
        http_reply(request, is_control ? HTTP_INTERNAL : HTTP_SERVUNAVAIL, HTTP_TEXT, slice_of(HTTP_NO_ENGINE));
        return;
    }
    struct buf body = {0};
    bool yes = endpoint->page(status, &body);
    http_reply(request, yes ? HTTP_OK : HTTP_SERVUNAVAIL, endpoint->type, buf_slice(&body));
    buf_free(&body);
    status_free(status);
}

static void serve(struct admin *admin, struct evhttp_request *request, bool is_control)
{
    const char *path = http_path(request);
    const struct asset *asset = find_asset(path);
    const struct endpoint *endpoint = NULL;
    for (size_t i = 0; i < COUNT(ENDPOINTS); i++)
        if (strcmp(path, ENDPOINTS[i].path) == 0 && (is_control || !ENDPOINTS[i].is_control))
            endpoint = &ENDPOINTS[i];
    if (asset)
        http_reply(request, HTTP_OK, type_of(asset), slice_of(asset->text));
    else if (strcmp(path, "/wait") == 0 && admin->has_source)
        waits_serve(admin->waits, request);
    else if (endpoint)
        serve_page(admin, request, endpoint, is_control);
    else
        http_reply(request, HTTP_NOTFOUND, HTTP_TEXT,
                   slice_of("There are /, /healthz, /readyz, /status, /history, /metrics and /wait.\n"));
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
    event_base_once(admin->base, admin->thread.stop_fd, EV_READ, stop, admin->base, NULL);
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
    admin->has_source = engine_has_source(engine);
    if (!(admin->base = event_base_new()))
        abort();
    admin->waits = waits_new(admin->base, engine);
    admin->public = listen_on(admin, listener, serve_public);
    admin->control = listen_on(admin, admin->has_source ? dup(engine->state_dir.listener) : -1, serve_control);
    thread_start(&admin->thread, "admin", run, admin);
    return admin;
}

void admin_stop(struct admin *admin)
{
    if (!admin)
        return;
    thread_stop(&admin->thread);
    waits_dismiss(admin->waits, admin->engine->stop_asked_ms ? "stoker is stopping\n" : "stoker is standing by\n");
    event_base_loop(admin->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    waits_free(admin->waits);
    evhttp_free(admin->public);
    evhttp_free(admin->control);
    event_base_free(admin->base);
    free(admin);
}
