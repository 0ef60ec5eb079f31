#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static bool close_with(int fd, bool result)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return result;
}

bool file_read(const char *path, size_t limit, struct buf *out)
{
    enum { STEP = 1 << 16 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t got;
    while ((got = read(fd, buf_reserve(out, STEP), STEP)) > 0 && out->size + (size_t)got <= limit)
        out->size += (size_t)got;
    if (got > 0)
        errno = EFBIG;
    return close_with(fd, got == 0);
}

static bool write_durably(int directory, const char *name, struct slice contents)
{
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    return close_with(fd, write(fd, contents.data, contents.size) == (ssize_t)contents.size && fsync(fd) == 0);
}

bool file_replace(const char *directory, const char *name, struct slice contents)
{
    char draft[NAME_MAX];
    snprintf(draft, sizeof draft, "%s.new", name);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    return close_with(fd, write_durably(fd, draft, contents) && renameat(fd, draft, fd, name) == 0 && fsync(fd) == 0);
}
