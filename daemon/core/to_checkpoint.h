/* Describes the core's state in a checkpoint. from_checkpoint.c goes the other way. */
#pragma once

#include "core/state.h"

/*
 * The text of a checkpoint at `position`, with what is pending now. If it `is_immediate`, it is saved with no wait for
 * the caches, so a resync or a late pass that they have not acknowledged counts as pending.
 */
void to_checkpoint(struct core *core, const struct position *position, bool is_immediate, struct buf *out);
