#include "state/saver.h"

#include <errno.h>

#include "base/file.h"
#include "base/wakeup.h"
#include "state/checkpoint_file.h"

static void write_checkpoint(void *context)
{
    struct saver *saver = context;
    saver->failure = file_replace(saver->state_dir, CHECKPOINT_FILE, buf_slice(&saver->text)) ? 0 : errno;
}

void saver_free(struct saver *saver)
{
    work_free(saver->work);
    buf_free(&saver->text);
}

void saver_start(struct saver *saver, struct slice text)
{
    saver->is_busy = true;
    if (!saver->failure && slice_equal(text, buf_slice(&saver->text))) {
        wakeup_signal(saver->wakeup);
        return;
    }
    saver->text.size = 0;
    buf_add_slice(&saver->text, text);
    saver->work = work_start(saver->pool, write_checkpoint, saver, saver->wakeup);
}

bool saver_take_result(struct saver *saver, struct error *failure)
{
    if (!saver->is_busy || (saver->work && !work_is_done(saver->work)))
        return false;
    work_free(saver->work);
    saver->work = NULL;
    saver->is_busy = false;
    failure->text[0] = '\0';
    if (saver->failure)
        error_set(failure, ERROR_REFUSED, "cannot write %s/" CHECKPOINT_FILE ": %s%s", saver->state_dir,
                  strerror(saver->failure), file_advice(saver->failure));
    return true;
}
