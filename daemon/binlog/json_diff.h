#pragma once

#include "base/buf.h"

/*
 * Makes the changes of a partial JSON update in `text`, which holds just what json_add_text() gave for the old
 * document. Returns false if they are malformed, do not fit the document, or are of a rare form that is not handled.
 */
bool json_diff_apply(struct buf *text, struct slice changes);
