/* One thread serves HTTP on the `admin` address, read-only, and on the socket in `state_dir`, for stoker's commands. */
#pragma once

#include "engine/engine.h"

struct admin;

struct admin *admin_start(struct engine *engine, struct error *error);
/* Call it on the loop's thread, once the engine has ended. */
void admin_stop(struct admin *admin);
