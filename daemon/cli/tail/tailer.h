/* Follows the binlog as the daemon does, but prints the effects. It keeps no state, and only reads the server. */
#pragma once

#include "cli/tail/lines.h"

/* Runs until the lines have ended. Sets their `catalog` and `position` meanwhile. */
bool tailer_run(struct rules *rules, struct lines *lines, struct error *error);
