/* What a logged statement means for the watched tables and the open transaction. */
#pragma once

#include "engine/follow/follower.h"

void statements_apply(struct follower *follower, const struct statement *statement);
/* Any table may have changed in any way. */
void statements_distrust_all(struct follower *follower, const char *cause);
