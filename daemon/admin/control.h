/* The endpoints that change things, which only the socket in `state_dir` has. */
#pragma once

#include "admin/http.h"
#include "engine/engine.h"

/* Returns false, and does not answer, if the request is for none of them. */
bool control_serve(struct engine *engine, struct evhttp_request *request);
