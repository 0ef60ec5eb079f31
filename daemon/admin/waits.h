/*
 * GET /wait: answers 200 once a GTID set, or else all that is committed on the source, is in the caches; or 503, with
 * the reasons, after `timeout`. For one libevent thread.
 */
#pragma once

#include <event2/http.h>

#include "engine/engine.h"

struct waits;

struct waits *waits_new(struct event_base *base, struct engine *engine);
/* Answers those that are left. */
void waits_free(struct waits *waits);

void waits_serve(struct waits *waits, struct evhttp_request *request);
