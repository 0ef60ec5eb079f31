/* Carries out what the core asks for: reads, saves and scratch storage. */
#pragma once

#include "engine/engine.h"

struct core_actions engine_actions(struct engine *engine);
