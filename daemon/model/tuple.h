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

/* The texts of a tuple, each once, for searching. It borrows them; the caller frees `at`. */
struct sorted_tuple {
    struct slice *at;
    size_t count;
};

struct sorted_tuple sorted_tuple_of(struct slice tuple);
bool sorted_tuple_has(const struct sorted_tuple *sorted, struct slice text);
