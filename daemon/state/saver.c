#include "state/saver.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/thread.h"
#include "core/checkpoint.h"

struct saver {
    const char *state_dir;
    int bell;
    struct thread thread;
    atomic_bool busy; /* while set, the rest belongs to the thread */
    struct buf text;
    int failure; /* an errno value */
};

static void run(void *context)
{
    struct saver *saver = context;
    while (thread_idle(&saver->thread, -1)) {
        if (!saver->busy)
            continue;
        saver->failure = file_replace(saver->state_dir, CHECKPOINT_FILE, buf_slice(&saver->text)) ? 0 : errno;
        saver->busy = false;
        bell_ring(saver->bell);
    }
}

struct saver *saver_start(const char *state_dir, int bell)
{
    struct saver *saver = xcalloc(1, sizeof *saver);
    saver->state_dir = state_dir;
    saver->bell = bell;
    thread_start(&saver->thread, "saver", run, saver);
    return saver;
}

void saver_stop(struct saver *saver)
{
    if (!saver)
        return;
    thread_stop(&saver->thread);
    buf_free(&saver->text);
    free(saver);
}

void saver_submit(struct saver *saver, struct slice text)
{
    if (!saver->failure && slice_equal(text, buf_slice(&saver->text)))
        return;
    saver->text.size = 0;
    buf_add_slice(&saver->text, text);
    saver->busy = true;
    thread_wake(&saver->thread);
}

bool saver_busy(struct saver *saver)
{
    return saver->busy;
}

bool saver_succeeded(struct saver *saver, struct error *error)
{
    return !saver->failure || REFUSE(error, "cannot write %s/" CHECKPOINT_FILE ": %s%s", saver->state_dir,
                                     strerror(saver->failure), file_advice(saver->failure));
}
