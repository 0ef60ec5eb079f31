#include "admin/http.h"

#include <event2/buffer.h>

/* The page loads only its own files, and no text can become markup or a script. */
#define POLICY                                                                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "                    \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

void http_reply(struct evhttp_request *request, int code, const char *type, struct slice body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evhttp_add_header(evhttp_request_get_output_headers(request), "X-Content-Type-Options", "nosniff");
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Security-Policy", POLICY);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Cache-Control", "no-store");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    evhttp_send_reply(request, code, NULL, NULL);
}

const char *http_path(struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path ? path : "";
}

bool http_read_query(struct evhttp_request *request, struct evkeyvalq *query)
{
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    return evhttp_parse_query_str(text ? text : "", query) == 0;
}

bool http_has_only(const struct evkeyvalq *query, const char *name, const char *other)
{
    for (const struct evkeyval *pair = query->tqh_first; pair; pair = pair->next.tqe_next)
        if (strcmp(pair->key, name) != 0 && strcmp(pair->key, other) != 0)
            return false;
    return true;
}
