/*
 * GET /wait: answers 200 once a GTID set, or else all that is committed on the source, is in the caches; or 503, with
 * the reasons, after `timeout`. For one libevent thread.
 */
#pragma once

#include <event2/http.h>

#include "engine/engine.h"

struct waits;

struct waits *waits_new(struct event_base *base, struct engine *engine);
/* Once the engine has ended: answers those that are left. The loop has to run again for them to hear it. */
void waits_dismiss(struct waits *waits);
void waits_free(struct waits *waits);

void waits_serve(struct waits *waits, struct evhttp_request *request);
