/* The prefixes that Django and Laravel put on their cache keys. `name` is a cache's `client`, or NULL. */
#pragma once

#include "base/buf.h"

enum { LARAVEL_REDIS_DB = 1 };

bool framework_is_laravel(const char *name);
/* The prefix of a new project in the framework's latest version; NULL if the client is no framework. */
const char *framework_prefix(const char *name, bool is_redis);
/* Appends lines that say how to find an application's own prefix, and what each version has by default. */
void framework_add_advice(struct buf *out, const char *name, bool is_redis);
