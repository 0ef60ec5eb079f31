/* The read-only HTTP endpoints, on a thread of their own: the status page, and what pages.h declares. */
#pragma once

#include "engine/engine.h"

struct admin;

/* Returns NULL if the address cannot be listened on. The engine must outlive the server. */
struct admin *admin_start(const struct address *address, struct engine *engine, struct error *error);
void admin_stop(struct admin *admin);
