/* Memory that is freed all at once. A zeroed struct is empty. */
#pragma once

#include "base/buf.h"

struct arena {
    void **blocks;
    size_t count;
};

/* Zeroed memory. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
const char *arena_text(struct arena *arena, struct slice text);
void arena_free(struct arena *arena);

/* A copy, in the arena, of a struct of this type with these initializers. */
#define ARENA_NEW(arena, type, ...)                                                                                    \
    ((type *)memcpy(arena_alloc((arena), 1, sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))

/* Adds an element to a list, which is a struct of `at` and `count` that starts zeroed. Earlier elements may move. */
#define ARENA_ADD(arena, list, ...)                                                                                    \
    ((list).at = arena_grow((arena), (list).at, (list).count, sizeof *(list).at),                                      \
     (list).at[(list).count] = (__VA_ARGS__), (void)(list).count++)
void *arena_grow(struct arena *arena, void *array, size_t count, size_t size) __attribute__((returns_nonnull));
