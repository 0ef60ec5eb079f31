/* Whether a name suggests a secret. It errs towards yes, as a person can put a column back but not take a leak back. */
#pragma once

#include <stdbool.h>

bool secrets_in_column(const char *name);
/* In such a table any column may be the secret, whatever it is called: a session's is its id. */
bool secrets_in_table(const char *name);
