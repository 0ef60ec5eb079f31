/* Whether each embedded store has room for its prefills, by the server's estimate of the rows and a sample of them. */
#pragma once

#include "check/inspection.h"

void room_check(const struct inspection *inspection);
