/* A tuple is a list of texts, each after its size. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

static inline void tuple_add(struct buf *tuple, struct slice text)
{
    buf_add_le(tuple, text.size, 4);
    buf_add_slice(tuple, text);
}

/* Takes the next text off `*tuple`; false if there is none. */
static inline bool tuple_next(struct slice *tuple, struct slice *text)
{
    struct cursor in = cursor_over(*tuple);
    *text = cursor_take(&in, cursor_le(&in, 4));
    *tuple = cursor_rest(&in);
    return !in.failed;
}
