/* Allocation that aborts when memory runs out, since a restart from the checkpoint is safer than carrying on. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory for `count` elements. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xstrndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Adds one zeroed element to a heap array and yields its address. Earlier elements may move. */
#define APPEND(array, count) ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])
void *array_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Frees `count` strings and their array. */
void free_strings(char **strings, size_t count);
