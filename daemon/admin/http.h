/* What the endpoints share. */
#pragma once

#include <event2/http.h>
#include <event2/keyvalq_struct.h>

#include "base/slice.h"

#define HTTP_TEXT "text/plain; charset=utf-8"
#define HTTP_NO_ENGINE "stoker's main thread does not respond\n"

const char *http_path(struct evhttp_request *request);
void http_reply(struct evhttp_request *request, int code, const char *type, struct slice body);

/* Clear the query with evhttp_clear_headers(), even if this fails. */
bool http_read_query(struct evhttp_request *request, struct evkeyvalq *query);
bool http_has_only(const struct evkeyvalq *query, const char *name, const char *other);
