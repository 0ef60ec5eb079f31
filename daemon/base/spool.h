/* A sequence of records that may outgrow memory. It overflows to an unnamed file, which a crash cannot leave behind. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

struct spool {
    struct buf memory; /* the newest records; the owner appends here */
    const char *directory;
    int fd;
    off_t file_size;
};

struct spool_point {
    off_t file_size;
    size_t memory_size;
};

/* `directory` is borrowed. With NULL, the file is in memory. */
void spool_init(struct spool *spool, const char *directory);
/* For a command, which may be unable to write to the state directory: $TMPDIR, or /var/tmp. */
const char *spool_default_directory(void);
void spool_free(struct spool *spool);
void spool_clear(struct spool *spool);

/* Call between records: moves them to the file once there are enough. On failure they stay in memory. */
bool spool_spill(struct spool *spool, struct error *error);

struct spool_point spool_tell(const struct spool *spool);
/* Forgets what was appended after `point`. */
bool spool_truncate(struct spool *spool, struct spool_point point, struct error *error);

/* Passes runs of whole records to `visit`, in order, until it returns false. Fails only on a read error. */
bool spool_read(struct spool *spool, bool (*visit)(void *context, struct slice records), void *context,
                struct error *error);
/* Copies out the run at `*offset`, which starts at 0 and moves on. The last run is the records in memory. */
bool spool_read_run(const struct spool *spool, off_t *offset, struct buf *run, struct error *error);
