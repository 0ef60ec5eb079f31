#include "model/position.h"

#include <stdio.h>

uint64_t position_file_number(struct slice file)
{
    uint64_t number = 0;
    for (size_t i = 0; i < file.size; i++) {
        unsigned digit = (unsigned)(file.data[i] - '0');
        number = digit < 10 ? number * 10 + digit : 0;
    }
    return number;
}

void position_move(struct position *position, struct slice file, uint64_t offset)
{
    if (!slice_is(file, position->file)) {
        snprintf(position->file, sizeof position->file, "%.*s", SLICE_ARGS(file));
        position->at.file_number = position_file_number(file);
        position->file_created = 0;
        position->resume_offset = FIRST_OFFSET;
    }
    position_set_offset(position, offset);
}

void position_set_offset(struct position *position, uint64_t offset)
{
    position->at.offset = offset;
    if (offset <= UINT32_MAX)
        position->resume_offset = (uint32_t)offset;
}

void position_forget_offset(struct position *position)
{
    position_move(position, slice_of(""), 0);
}

void position_copy(struct position *to, const struct position *from)
{
    memmove(to->file, from->file, strlen(from->file) + 1); /* not its whole room, as every commit is copied */
    to->at = from->at;
    to->resume_offset = from->resume_offset;
    to->file_created = from->file_created;
    to->timestamp = from->timestamp;
    to->has_gtids = from->has_gtids;
    gtid_set_copy(&to->gtids, &from->gtids);
}

void position_free(struct position *position)
{
    gtid_set_free(&position->gtids);
    *position = (struct position){0};
}

bool position_covers(const struct position *position, const struct position *part)
{
    if (position->has_gtids && part->has_gtids)
        return gtid_set_covers(&position->gtids, &part->gtids);
    return position->file[0] && !offset_before(position->at, part->at);
}
