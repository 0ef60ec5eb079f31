/* Small files, whole. On failure, errno has the cause. */
#pragma once

#include "base/buf.h"

/* Appends the file to `out`; fails with EFBIG beyond `limit` bytes. */
bool file_read(const char *path, size_t limit, struct buf *out);

/* Replaces `directory`/`name` durably, with mode 0600. After a crash it holds the old contents or the new. */
bool file_replace(const char *directory, const char *name, struct slice contents);
