/* Runs a computation (rules/computation.h): has the server complete the row, then makes the row's key. */
#pragma once

#include "reads/lookups.h"

/*
 * The counterpart of lookups_run(), whose plan may here be a row rule's. What it emits never holds a value, as the
 * row may have changed again since: a key is to be deleted, read again or queried.
 */
bool computed_keys_find(const struct querier *querier, struct slice computation);
