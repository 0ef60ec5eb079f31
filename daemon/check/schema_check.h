/* The rules against the schema: tables and columns that are not there, and foreign keys that cost resyncs. */
#pragma once

#include "check/inspection.h"

void schema_check(const struct inspection *inspection);
