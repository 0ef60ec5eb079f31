/* Why no rule covers a key: the rule that comes nearest, and where the two differ. */
#pragma once

#include "cli/explain/subject.h"

/* The subject needs only its config and its catalog. */
void uncovered_add_output(struct buf *out, const struct subject *subject, struct slice key, bool as_json);
