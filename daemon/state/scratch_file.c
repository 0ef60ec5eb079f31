#include "state/scratch_file.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

void scratch_file_init(struct scratch_file *file, const char *directory, size_t block_size)
{
    *file = (struct scratch_file){directory, block_size, .fd = -1};
}

void scratch_file_close(struct scratch_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static off_t offset_of(const struct scratch_file *file, uint32_t number)
{
    return (off_t)number * (off_t)file->block_size;
}

/* The file stops growing a little before the disk is full, so that the checkpoint still has room. */
static bool has_room_for(const struct scratch_file *file, uint32_t number)
{
    enum { MAX_RESERVE = 4 << 20, RESERVE_SHARE = 8 };
    struct statvfs disk;
    if (number < file->block_count || fstatvfs(file->fd, &disk) != 0 || disk.f_bavail * disk.f_frsize >= MAX_RESERVE ||
        disk.f_bavail >= disk.f_blocks / RESERVE_SHARE)
        return true;
    errno = ENOSPC;
    return false;
}

bool scratch_file_write(struct scratch_file *file, uint32_t number, const char *bytes, struct error *error)
{
    if (file->fd < 0)
        file->fd = file_open_unnamed(file->directory);
    if (file->fd >= 0 && has_room_for(file, number) &&
        file_write_at(file->fd, (struct slice){bytes, file->block_size}, offset_of(file, number))) {
        file->block_count = number < file->block_count ? file->block_count : number + 1;
        return true;
    }
    int failure = errno;
    return FAIL(error, "cannot write a temporary file in %s: %s%s", file->directory, strerror(failure),
                file_advice(failure));
}

bool scratch_file_read(const struct scratch_file *file, uint32_t number, char *bytes, struct error *error)
{
    ssize_t size = pread(file->fd, bytes, file->block_size, offset_of(file, number));
    return size == (ssize_t)file->block_size || FAIL(error, "cannot read a temporary file in %s: %s; check that disk",
                                                     file->directory, size < 0 ? strerror(errno) : "it is cut short");
}

void scratch_file_truncate(struct scratch_file *file, uint32_t count)
{
    file->block_count = count;
    if (file->fd >= 0 && ftruncate(file->fd, offset_of(file, count)) != 0)
        log_warn("cannot shrink a temporary file in %s: %s", file->directory, strerror(errno));
}
