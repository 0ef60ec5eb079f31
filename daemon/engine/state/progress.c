#include "engine/state/progress.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/wait.h"
#include "engine/state/snapshot.h"

enum { SAVE_EVERY_MS = 250 };

void progress_init(struct progress *progress, const struct crew *crew, const struct rereader *rereader)
{
    *progress = (struct progress){.crew = crew, .rereader = rereader};
    progress->saver = saver_start(crew->config->state_dir, crew->bell);
    progress->applying.sent = xcalloc(crew->routes->target_count, sizeof(uint64_t));
    progress->saving.sent = xcalloc(crew->routes->target_count, sizeof(uint64_t));
}

void progress_free(struct progress *progress)
{
    saver_stop(progress->saver);
    position_free(&progress->applied);
    position_free(&progress->saved);
    position_free(&progress->applying.position);
    position_free(&progress->saving.position);
    free(progress->applying.sent);
    free(progress->saving.sent);
    buf_free(&progress->text);
}

static void count_sent(struct receipt *receipt, const struct routes *routes)
{
    for (size_t i = 0; i < routes->target_count; i++)
        receipt->sent[i] = routes->targets[i].cache->sent;
}

static bool is_acknowledged(const struct receipt *receipt, const struct routes *routes)
{
    for (size_t i = 0; i < routes->target_count; i++)
        if (routes->targets[i].cache->acknowledged < receipt->sent[i])
            return false;
    return true;
}

static bool close_receipt(struct progress *progress)
{
    const struct crew *crew = progress->crew;
    struct receipt *applying = &progress->applying;
    if (applying->ticket || !is_acknowledged(applying, crew->routes))
        return false;
    position_copy(&progress->applied, &applying->position);
    if (applying->arrivals.count > 0)
        meters_note_applied(&crew->routes->meters, applying->arrivals.count,
                            (double)(clock_us() - applying->arrivals.first_us) / 1e6 +
                                (double)timeline_lag_ms(crew->timeline, clock_ms()) / 1e3);
    applying->arrivals.count = 0;
    return true;
}

static void note_applied(struct progress *progress)
{
    const struct crew *crew = progress->crew;
    struct receipt *applying = &progress->applying;
    if (close_receipt(progress)) {
        if (crew->dispatch->open_sequence)
            return;
        applying->arrivals = crew->dispatch->arrivals;
        crew->dispatch->arrivals.count = 0;
        position_copy(&applying->position, crew->routes->position);
        applying->ticket = crew->dispatch->rounds.tickets + 1;
    }
    if (applying->ticket && rounds_passed(&crew->dispatch->rounds, applying->ticket - 1, true)) {
        applying->ticket = 0;
        count_sent(applying, crew->routes);
        close_receipt(progress); /* often the caches have already answered */
    }
}

static void choose_mark(struct progress *progress)
{
    const struct mark *mark = &progress->crew->timeline->last_safe;
    progress->sequence = mark->sequence;
    progress->is_last = progress->draining && mark->sequence == progress->crew->timeline->sequence;
    position_copy(&progress->saving.position, &mark->position);
}

static void format(struct progress *progress)
{
    const struct crew *crew = progress->crew;
    snapshot_format(crew->dispatch, crew->catalog, crew->server, &progress->saving.position, &progress->text);
    count_sent(&progress->saving, crew->routes);
}

static bool note_saved(struct progress *progress)
{
    if (!saver_succeeded(progress->saver, &progress->problem))
        return false;
    progress->problem.text[0] = '\0';
    progress->drained = progress->is_last;
    position_copy(&progress->saved, &progress->saving.position);
    return true;
}

/* Returns whether the stage is over. */
static bool run_stage(struct progress *progress, int64_t now_ms)
{
    const struct dispatch *dispatch = progress->crew->dispatch;
    switch (progress->stage) {
    case PROGRESS_IDLE:
        if (now_ms < progress->next_ms)
            return false;
        progress->next_ms = now_ms + (progress->draining ? 1 : SAVE_EVERY_MS);
        choose_mark(progress);
        return true;
    case PROGRESS_RELEASING:
        progress->saving.ticket = dispatch->rounds.tickets + 1;
        return dispatch->released >= progress->sequence;
    case PROGRESS_QUERYING: /* a round can find rows to read again */
        progress->rereads = dispatch->rereads_queued;
        return rounds_passed(&dispatch->rounds, progress->saving.ticket - 1, false);
    case PROGRESS_REREADING:
        if (progress->rereader->done < progress->rereads)
            return false;
        format(progress);
        return true;
    case PROGRESS_ACKNOWLEDGING:
        if (!is_acknowledged(&progress->saving, progress->crew->routes) || saver_busy(progress->saver))
            return false;
        saver_submit(progress->saver, buf_slice(&progress->text));
        return true;
    default:
        if (saver_busy(progress->saver))
            return false;
        if (!note_saved(progress) && log_due(&progress->log_ms))
            log_error("%s", progress->problem.text);
        return true;
    }
}

void progress_tend(struct progress *progress, int64_t now_ms)
{
    note_applied(progress);
    note_applied(progress); /* what the first began may be acknowledged already */
    struct dispatch *dispatch = progress->crew->dispatch;
    bool held = dispatch_holds_checkpoint(dispatch);
    if ((held || dispatch->outdates_checkpoint) && progress->stage != PROGRESS_SAVING)
        progress->stage = PROGRESS_IDLE;
    dispatch->outdates_checkpoint = false;
    while ((!held || progress->stage == PROGRESS_SAVING) && run_stage(progress, now_ms))
        progress->stage = progress->stage == PROGRESS_SAVING ? PROGRESS_IDLE : progress->stage + 1;
}

bool progress_drain(struct progress *progress)
{
    progress->draining = true;
    progress->next_ms = 0;
    return progress->drained;
}

static void wait_for_saver(struct progress *progress)
{
    while (saver_busy(progress->saver))
        wait_ms(1);
}

void progress_rebase(struct progress *progress, const struct position *position)
{
    progress->stage = PROGRESS_IDLE;
    position_copy(&progress->saved, position);
    position_copy(&progress->applied, position);
    position_copy(&progress->applying.position, position);
}

bool progress_save_debts(struct progress *progress, struct error *error)
{
    wait_for_saver(progress);
    progress->stage = PROGRESS_IDLE;
    progress->is_last = false;
    position_copy(&progress->saving.position, &progress->saved);
    format(progress);
    saver_submit(progress->saver, buf_slice(&progress->text));
    wait_for_saver(progress);
    if (note_saved(progress))
        return true;
    *error = progress->problem;
    return false;
}
