/* Rules that can make the same key in the same cache. */
#pragma once

#include "check/inspection.h"

void overlap_check(const struct inspection *inspection);
