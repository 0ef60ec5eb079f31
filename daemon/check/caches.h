/* Whether each cache can be reached, logged in to and listed, and what its keys say of the config. */
#pragma once

#include "check/inspection.h"

void caches_check(const struct inspection *inspection);
