#include "sql/arena.h"

#include "base/alloc.h"

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    void *block = xcalloc(count, size);
    *APPEND(arena->blocks, arena->count) = block;
    return block;
}

const char *arena_text(struct arena *arena, struct slice text)
{
    char *copy = xstrndup(text.data, text.size);
    *APPEND(arena->blocks, arena->count) = copy;
    return copy;
}

void arena_free(struct arena *arena)
{
    for (size_t i = 0; i < arena->count; i++)
        free(arena->blocks[i]);
    free(arena->blocks);
    *arena = (struct arena){0};
}

/* An array's capacity is the next power of two. */
void *arena_grow(struct arena *arena, void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *grown = arena_alloc(arena, count ? 2 * count : 1, size);
    return count ? memcpy(grown, array, count * size) : grown;
}
