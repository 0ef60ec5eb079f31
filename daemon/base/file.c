#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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

/* Not with O_TMPFILE, which NFS and some container file systems lack. */
int file_open_unnamed(const char *directory)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/scratch.XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    return fd < 0 || unlink(path) == 0 || close_with(fd, false) ? fd : -1;
}

bool file_write_at(int fd, struct slice bytes, off_t offset)
{
    while (bytes.size > 0) {
        ssize_t written = pwrite(fd, bytes.data, bytes.size, offset);
        if (written < 0)
            return false;
        bytes = slice_after(bytes, (size_t)written);
        offset += written;
    }
    return true;
}

static void name_draft(char draft[NAME_MAX], const char *name)
{
    snprintf(draft, NAME_MAX, "%s.new", name);
}

/* Always a new file: one that a crash left may be open elsewhere, or have another mode. */
static bool write_new(int directory, const char *name, file_writer *writer, void *context)
{
    unlinkat(directory, name, 0);
    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    fchmod(fd, 0600); /* whatever the umask; a file system without modes may refuse */
    return close_with(fd, writer(fd, context));
}

bool file_replace_by(const char *directory, const char *name, file_writer *writer, void *context)
{
    char draft[NAME_MAX];
    name_draft(draft, name);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    if (write_new(fd, draft, writer, context) && renameat(fd, draft, fd, name) == 0)
        return close_with(fd, fsync(fd) == 0);
    int cause = errno;
    unlinkat(fd, draft, 0);
    errno = cause;
    return close_with(fd, false);
}

static bool write_durably(int fd, void *contents)
{
    return file_write_at(fd, *(struct slice *)contents, 0) && fsync(fd) == 0;
}

bool file_replace(const char *directory, const char *name, struct slice contents)
{
    return file_replace_by(directory, name, write_durably, &contents);
}

void file_remove(int directory, const char *name)
{
    char draft[NAME_MAX];
    name_draft(draft, name);
    unlinkat(directory, draft, 0);
    unlinkat(directory, name, 0);
}

const char *file_advice(int failure)
{
    if (failure == ENOSPC || failure == EDQUOT)
        return "; free some space there";
    return failure == EFBIG ? "; raise this process's limit on file size" : "";
}
