#include "state/saver.h"

#include "base/wakeup.h"
#include "state/checkpoint_file.h"
#include "state/state_dir.h"

static void write_checkpoint(void *context)
{
    struct saver *saver = context;
    saver->failure.text[0] = '\0';
    state_dir_write(saver->state_dir, CHECKPOINT_FILE, buf_slice(&saver->text), &saver->failure);
}

void saver_free(struct saver *saver)
{
    work_free(saver->work);
    buf_free(&saver->text);
}

void saver_start(struct saver *saver, struct slice text)
{
    saver->is_busy = true;
    if (!saver->failure.text[0] && slice_equal(text, buf_slice(&saver->text))) {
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
    *failure = saver->failure;
    return true;
}
