/* What the shared Redis structures of prefilled rules need: scripts in the cache, and an index in the database. */
#pragma once

#include "check/inspection.h"

void structures_check(const struct inspection *inspection);
