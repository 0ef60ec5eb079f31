/* The outbox is a table whose inserted rows are effects. sql/outbox.sql defines it. */
#pragma once

#include "rules/plan.h"

/* Sets the plan's used columns. */
bool outbox_bind(struct plan *plan, struct error *error);
/* Appends the effect of an inserted row. Returns false if its key is not known. */
bool outbox_effect(const struct plan *plan, const struct value *row, struct buf *scratch, struct buf *queue);
