/* A place in a server's binlog, between two transactions. */
#pragma once

#include "model/gtid.h"

enum { FIRST_OFFSET = 4 }; /* of the first event in a file */

/* Orders places on one server, and means nothing on another. Zero comes before everything. */
struct binlog_offset {
    uint64_t file_number, offset;
};

/* A zeroed struct is the unknown position. */
struct position {
    char file[512];
    struct binlog_offset at;
    uint32_t resume_offset; /* the dump command takes 32 bits: the last `at.offset` in this file that fitted */
    uint32_t file_created;  /* tells the file from a namesake after RESET MASTER; 0 if not yet seen */
    uint32_t timestamp;     /* of the last transaction, by the server's clock */
    bool has_gtids;         /* `gtids` is complete, so it identifies this place on any server */
    struct gtid_set gtids;
};

static inline bool offset_before(struct binlog_offset a, struct binlog_offset b)
{
    return a.file_number != b.file_number ? a.file_number < b.file_number : a.offset < b.offset;
}

static inline bool position_is_known(const struct position *position)
{
    return position->file[0] || position->has_gtids;
}

/* The number that ends a binlog's name. */
uint64_t position_file_number(struct slice file);

/* Moves to an offset in a file, and leaves the GTIDs alone. */
void position_move(struct position *position, struct slice file, uint64_t offset);
void position_set_offset(struct position *position, uint64_t offset);
/* Keeps only what means something on another server: the GTIDs, and the timestamp. */
void position_forget_offset(struct position *position);

void position_copy(struct position *to, const struct position *from);
void position_free(struct position *position);

/* Whether `position` includes all that `part` does: by GTIDs where both have them, else by binlog offsets. */
bool position_covers(const struct position *position, const struct position *part);
