/* The IDs on the command line. */
#pragma once

#include "cli/explain/known.h"
#include "rules/plan.h"

/*
 * `keys` are the rule's templates as written. The IDs are the fields of the first that has any, unless each is
 * NAME=VALUE, for a field of any of them or a column of the plan's table.
 */
bool ids_read(struct knowns *knowns, struct texts ids, const struct template *keys, size_t key_count,
              const struct plan *plan, struct error *error);
