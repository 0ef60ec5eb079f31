/* What an operator can have the running daemon do. */
#pragma once

#include "engine/engine.h"

enum order { ORDER_RESYNC, ORDER_PREFILL, ORDER_FLUSHED };

/* For the routes of a rule and a cache, by name; NULL stands for all. Fails with ERROR_CONFIG if there is none. */
bool orders_give(struct engine *engine, enum order order, const char *rule, const char *cache, struct error *error);
