/* The endpoints that only the socket in `state_dir` has, since they change things or are for stoker's own commands. */
#pragma once

#include "engine/engine.h"

struct control;

struct control *control_start(struct engine *engine);
void control_stop(struct control *control);
