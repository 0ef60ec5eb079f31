/* What a logged statement means for the watched tables and the open transaction. */
#pragma once

#include "engine/engine.h"

void statements_apply(struct engine *engine, const struct statement *statement);
/* Any table may have changed in any way. */
void statements_distrust_all(struct engine *engine, const char *cause);
