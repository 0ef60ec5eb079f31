/* This host: the state directory, and the ports that the daemon listens on. A running daemon may hold both. */
#pragma once

#include "check/inspection.h"

void host_check(const struct inspection *inspection);
