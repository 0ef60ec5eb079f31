#include "reads/worklist.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "model/tuple.h"

struct worklist *worklist_new(const char *directory)
{
    struct worklist *list = xcalloc(1, sizeof *list);
    spool_init(&list->spool, directory ? directory : spool_default_directory());
    return list;
}

void worklist_free(struct worklist *list)
{
    if (!list)
        return;
    spool_free(&list->spool);
    buf_free(&list->run);
    free(list);
}

bool worklist_add(struct worklist *list, struct slice tuple, struct error *error)
{
    tuple_add(&list->spool.memory, tuple);
    list->count++;
    return spool_spill(&list->spool, error);
}

bool worklist_take(struct worklist *list, struct slice *tuple, struct error *error)
{
    if (list->run_used == list->run.size) {
        list->run_used = 0;
        if (!spool_read_run(&list->spool, &list->offset, &list->run, error))
            return false;
    }
    struct slice rest = slice_after(buf_slice(&list->run), list->run_used);
    if (!tuple_next(&rest, tuple))
        return FAIL(error, "a temporary file in %s is damaged", list->spool.directory);
    list->run_used = list->run.size - rest.size;
    list->taken++;
    list->digest = XXH3_64bits_withSeed(tuple->data, tuple->size, list->digest);
    return true;
}

bool worklist_resume(struct worklist *list, uint64_t taken, uint64_t digest, struct error *error)
{
    for (struct slice tuple; list->taken < taken && list->taken < list->count;)
        if (!worklist_take(list, &tuple, error))
            return false;
    if (list->digest != digest) {
        list->taken = list->digest = 0;
        list->offset = 0;
        list->run_used = list->run.size;
    }
    return true;
}
