/* Whether a rule has rows whose keys no sweep can tell from other keys. After a TRUNCATE it is too late to ask. */
#pragma once

#include "engine/jobs/job.h"

/* Whether a text field of the key holds ':' in some row. A server that does not say so in time counts as a no. */
bool colons_are_in_rows(struct job *job, const struct plan *plan);
