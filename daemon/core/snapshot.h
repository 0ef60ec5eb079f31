/* Between the core's state and a checkpoint. core_restore() is here too. */
#pragma once

#include "core/state.h"

/*
 * The text of a checkpoint at `position`, with what is pending now. If it `is_immediate`, it is saved with no wait for
 * the caches, so a resync that they have not acknowledged counts as pending.
 */
void snapshot_format(struct core *core, const struct position *position, bool is_immediate, struct buf *out);
