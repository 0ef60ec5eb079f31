/* The database servers that the config names. */
#pragma once

#include "check/inspection.h"

/*
 * Checks the login, grants and settings of each of the source's hosts. What is wrong with one that the daemon would not
 * follow today is a warning. Returns a connection to the one that it would follow, and describes it; or NULL.
 */
struct sql *servers_check_source(const struct inspection *inspection, struct server *server);

void servers_check_readers(const struct inspection *inspection);
