#include "state/checkpoint_file.h"

#include <errno.h>
#include <xxhash.h>

#include "state/state_dir.h"

enum checkpoint_result checkpoint_load(struct checkpoint *checkpoint, const char *state_dir, struct error *error)
{
    struct buf text = {0};
    enum checkpoint_result result;
    *checkpoint = (struct checkpoint){0};
    if (state_dir_read(state_dir, CHECKPOINT_FILE, &text)) {
        result = checkpoint_parse(checkpoint, buf_slice(&text), error);
    } else {
        result = errno == ENOENT ? CHECKPOINT_ABSENT : CHECKPOINT_UNUSABLE;
        error_set(error, ERROR_REFUSED, "%s", strerror(errno));
    }
    if (result == CHECKPOINT_UNUSABLE)
        error_prefix(error, "cannot use the state file %s/" CHECKPOINT_FILE, state_dir);
    buf_free(&text);
    return result;
}

uint64_t checkpoint_file_digest(const char *state_dir)
{
    struct buf text = {0};
    uint64_t digest = state_dir_read(state_dir, CHECKPOINT_FILE, &text) ? XXH3_64bits(text.data, text.size) : 0;
    buf_free(&text);
    return digest;
}
