/*
 * GET /wait: answers 200 once a GTID set, or else all that is committed on the source, is in the caches; or 503, with
 * the reasons, after `timeout`. For one libevent thread.
 */
#pragma once

#include <event2/http.h>

struct engine;
struct waits;

struct waits *waits_new(struct event_base *base, struct engine *engine);
/* Once the engine has ended: answers 503 to those that are left. Run the libevent loop again to send the answers. */
void waits_dismiss(struct waits *waits, const char *reason);
void waits_free(struct waits *waits);

void waits_serve(struct waits *waits, struct evhttp_request *request);
