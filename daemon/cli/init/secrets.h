/* Whether a definition suggests a secret. It errs towards yes: a person can put a column back, but not a leak. */
#pragma once

#include "model/table.h"

/* By its name, or because it is free-form: settings, serialized data, or the values of a table of names and values. */
bool secrets_in_column(const struct table *table, const struct column *column);
/* In such a table any column may be the secret, whatever it is called: a session's is its id. */
bool secrets_in_table(const char *name);
