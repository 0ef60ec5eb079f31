/* Reading and writing files. On failure, errno has the cause. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* Appends the file to `out`; fails with EFBIG beyond `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buf *out);

/* Opens a new file that has no name, so that no crash leaves it behind; or returns -1. */
int file_open_unnamed(const char *directory);

/* Writes all of `bytes`. */
bool file_write_at(int fd, struct slice bytes, off_t offset);

/* Replaces `directory`/`name` durably, with mode 0600. After a crash it holds the old contents or the new. */
bool file_replace(const char *directory, const char *name, struct slice contents);
/* The same, for contents that a function writes. They outlast a power cut only if it syncs them. */
typedef bool file_writer(int fd, void *context);
bool file_replace_by(const char *directory, const char *name, file_writer *writer, void *context);
/* Removes such a file, and what a crash has left of a write. */
void file_remove(int directory, const char *name);

/* The fix for the errno value of a failed write, to end a message with; or "". */
const char *file_advice(int failure);
