#include "base/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

enum { CHUNK_SIZE = 1 << 20 };

void spool_init(struct spool *spool, const char *directory)
{
    *spool = (struct spool){.directory = directory, .fd = -1};
}

const char *spool_default_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory ? directory : "/var/tmp";
}

void spool_clear(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    spool->file_size = 0;
    buf_reset(&spool->memory);
}

void spool_free(struct spool *spool)
{
    spool_clear(spool);
    buf_free(&spool->memory);
}

static bool open_file(struct spool *spool)
{
    spool->fd = spool->directory ? file_open_unnamed(spool->directory) : memfd_create("spool", MFD_CLOEXEC);
    return spool->fd >= 0;
}

static const char *place_of(const struct spool *spool)
{
    return spool->directory ? spool->directory : "memory";
}

/* Gives back the room that part of a chunk took, which the checkpoint may need. */
static bool fail_to_write(const struct spool *spool, struct error *error)
{
    int failure = errno;
    if (spool->fd >= 0 && ftruncate(spool->fd, spool->file_size) != 0)
        failure = errno;
    return FAIL(error, "cannot write a temporary file in %s: %s%s", place_of(spool), strerror(failure),
                file_advice(failure));
}

bool spool_spill(struct spool *spool, struct error *error)
{
    size_t size = spool->memory.size;
    if (size < CHUNK_SIZE)
        return true;
    if ((spool->fd < 0 && !open_file(spool)) ||
        !file_write_at(spool->fd, (struct slice){(const char *)&size, sizeof size}, spool->file_size) ||
        !file_write_at(spool->fd, buf_slice(&spool->memory), spool->file_size + (off_t)sizeof size))
        return fail_to_write(spool, error);
    spool->file_size += (off_t)(sizeof size + size);
    buf_reset(&spool->memory);
    return true;
}

static bool read_chunk(const struct spool *spool, off_t *offset, struct buf *chunk, struct error *error)
{
    size_t size;
    buf_reset(chunk);
    errno = EIO;
    if (pread(spool->fd, &size, sizeof size, *offset) != sizeof size ||
        pread(spool->fd, buf_reserve(chunk, size), size, *offset + (off_t)sizeof size) != (ssize_t)size)
        return FAIL(error, "cannot read a temporary file in %s: %s", place_of(spool), strerror(errno));
    chunk->size = size;
    *offset += (off_t)(sizeof size + size);
    return true;
}

struct spool_point spool_tell(const struct spool *spool)
{
    return (struct spool_point){spool->file_size, spool->memory.size};
}

bool spool_truncate(struct spool *spool, struct spool_point point, struct error *error)
{
    off_t offset = point.file_size;
    if (offset < spool->file_size && !read_chunk(spool, &offset, &spool->memory, error))
        return false;
    spool->file_size = point.file_size;
    spool->memory.size = point.memory_size;
    return true;
}

bool spool_read(struct spool *spool, bool (*visit)(void *context, struct slice records), void *context,
                struct error *error)
{
    struct buf chunk = {0};
    bool readable = true, wanted = true;
    for (off_t offset = 0; readable && wanted && offset < spool->file_size;) {
        readable = read_chunk(spool, &offset, &chunk, error);
        wanted = readable && visit(context, buf_slice(&chunk));
    }
    buf_free(&chunk);
    if (wanted)
        visit(context, buf_slice(&spool->memory));
    return readable;
}

bool spool_read_run(const struct spool *spool, off_t *offset, struct buf *run, struct error *error)
{
    if (*offset < spool->file_size)
        return read_chunk(spool, offset, run, error);
    buf_reset(run);
    buf_add_slice(run, buf_slice(&spool->memory));
    return true;
}
