/* A file of equal blocks in the state directory. It has no name, so it goes away with the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct scratch_file {
    const char *directory;
    size_t block_size;
    uint32_t block_count;
    int fd; /* -1 until the first write */
};

void scratch_file_init(struct scratch_file *file, const char *directory, size_t block_size);
void scratch_file_close(struct scratch_file *file);

bool scratch_file_write(struct scratch_file *file, uint32_t number, const char *bytes, struct error *error);
bool scratch_file_read(const struct scratch_file *file, uint32_t number, char *bytes, struct error *error);
/* Gives back the disk space of all but the first `count` blocks. */
void scratch_file_truncate(struct scratch_file *file, uint32_t count);
