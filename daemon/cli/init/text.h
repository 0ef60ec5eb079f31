/* The text of a new config file. Whatever a name holds, it stays inside its string or its comment. */
#pragma once

#include "cli/init/proposal.h"
#include "cli/init/settings.h"

/* Each appends to `out`. The head is all that comes before the rules. */
void text_add_head(struct buf *out, const struct settings *settings);
void text_add_rules(struct buf *out, const struct settings *settings, const struct proposal *proposals, size_t count);
