#include "core/progress.h"

#include "base/alloc.h"
#include "base/log.h"
#include "core/cache_events.h"
#include "core/passes.h"
#include "core/queries.h"
#include "core/to_checkpoint.h"
#include "core/warmup.h"
#include "core/writes.h"

enum { SAVE_EVERY_MS = 250, LATE_MARKS_PER_WINDOW = 16, MAX_LATE_MARKS = 64 };

const double LATENCY_BOUNDS[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300};

static void drop_late_marks(struct progress *progress, size_t count)
{
    for (size_t i = 0; i < count; i++)
        position_free(&progress->late_marks[i].position);
    progress->late_mark_count -= count;
    if (count > 0)
        memmove(progress->late_marks, progress->late_marks + count,
                progress->late_mark_count * sizeof *progress->late_marks);
}

void progress_free(struct progress *progress)
{
    drop_late_marks(progress, progress->late_mark_count);
    free(progress->late_marks);
    position_free(&progress->applied);
    position_free(&progress->applying);
    position_free(&progress->saved);
    position_free(&progress->saving);
    position_free(&progress->late);
    position_free(&progress->late_sent);
    position_free(&progress->crashed_at);
    buf_free(&progress->text);
}

void progress_rebase(struct core *core, const struct position *position)
{
    struct progress *progress = &core->progress;
    position_copy(&progress->saved, position);
    position_copy(&progress->applied, position);
    progress->applying_ticket = 0;
    if (progress->stage == SAVE_WRITING)
        position_copy(&progress->saving, position);
    else
        progress->stage = SAVE_IDLE;
}

void progress_forget_late(struct progress *progress, const struct position *position)
{
    drop_late_marks(progress, progress->late_mark_count);
    position_copy(&progress->late, position);
    position_copy(&progress->late_sent, position);
    progress->is_recovering = false;
}

void progress_forget_offsets(struct progress *progress)
{
    struct position *positions[] = {&progress->late,   &progress->late_sent, &progress->saved,
                                    &progress->saving, &progress->applied,   &progress->applying};
    for (size_t i = 0; i < COUNT(positions); i++)
        position_forget_offset(positions[i]);
    for (size_t i = 0; i < progress->late_mark_count; i++)
        position_forget_offset(&progress->late_marks[i].position);
}

static void note_latency(struct core *core, const struct arrivals *arrivals)
{
    /* The clock counts whole milliseconds, so this rounds up: the figure errs high, and is never 0. */
    int64_t latency_us = (core->now_ms - arrivals->first_ms + 1) * 1000;
    double seconds = (double)latency_us / 1e6;
    size_t bucket = 0;
    while (bucket < LATENCY_BOUND_COUNT && seconds > LATENCY_BOUNDS[bucket])
        bucket++;
    core->totals.commits[bucket] += arrivals->count;
    core->totals.latency_sum += (double)arrivals->count * seconds;
    core->worst_latency_us = latency_us > core->worst_latency_us ? latency_us : core->worst_latency_us;
}

/* Returns whether `applying` has been applied. The answers and deletes for its queries come later than its ticket. */
static bool finish_applying(struct core *core)
{
    struct progress *progress = &core->progress;
    if (progress->applying_awaits_queries) {
        if (!queries_passed(core, progress->applying_ticket, true))
            return false;
        progress->applying_awaits_queries = false;
        progress->applying_ticket = core_next_ticket(core);
    }
    if (!writes_all_done(core, progress->applying_ticket))
        return false;
    position_copy(&progress->applied, &progress->applying);
    if (progress->applying_arrivals.count > 0)
        note_latency(core, &progress->applying_arrivals);
    progress->applying_ticket = 0;
    return true;
}

void progress_note_applied(struct core *core)
{
    struct progress *progress = &core->progress;
    if ((progress->applying_ticket && !finish_applying(core)) || core->timeline.is_open)
        return;
    position_copy(&progress->applying, &core->timeline.position);
    progress->applying_arrivals = progress->arrivals;
    progress->arrivals.count = 0;
    progress->applying_ticket = core_next_ticket(core);
    progress->applying_awaits_queries = true;
    finish_applying(core); /* often the caches have already answered */
}

/* Whether every key up to the ticket has been read again. With `or_slow`, a long backlog of them is passed over. */
static bool is_warm(const struct core *core, uint64_t ticket, bool or_slow)
{
    FOR_EACH_ROUTE (route, core)
        if (warmup_oldest_ticket(route) <= ticket && !(or_slow && warmup_is_slow(core, route)))
            return false;
    return true;
}

static bool has_had_late_passes(const struct core *core, uint64_t ticket)
{
    FOR_EACH_ROUTE (route, core)
        if (route->logs[LOG_LATE].oldest_ticket <= ticket)
            return false;
    return true;
}

static void add_late_mark(struct core *core)
{
    struct progress *progress = &core->progress;
    struct late_mark *last = progress->late_mark_count ? &progress->late_marks[progress->late_mark_count - 1] : NULL;
    if (last && core->now_ms < last->made_ms + late_pass_delay_ms(core->config) / LATE_MARKS_PER_WINDOW)
        return;
    if (!last || progress->late_mark_count < MAX_LATE_MARKS)
        last = APPEND(progress->late_marks, progress->late_mark_count);
    position_copy(&last->position, &progress->saving);
    *last = (struct late_mark){last->position, core->last_ticket, .made_ms = core->now_ms};
}

/*
 * A key that is being read again gets its late pass only after that. A late pass may itself end in a query, so
 * `late_sent` moves just before a save waits for those, and for the caches.
 */
static void advance_late(struct core *core)
{
    struct progress *progress = &core->progress;
    size_t done = 0;
    if (progress->is_recovering)
        return;
    for (size_t i = 0; i < progress->late_mark_count; i++) {
        struct late_mark *mark = &progress->late_marks[i];
        if (!mark->is_logged && is_warm(core, mark->ticket, false))
            *mark = (struct late_mark){mark->position, core->last_ticket, true, mark->made_ms};
        done += i == done && mark->is_logged && has_had_late_passes(core, mark->ticket);
    }
    if (done > 0)
        position_copy(&progress->late_sent, &progress->late_marks[done - 1].position);
    drop_late_marks(progress, done);
}

/* The passes and queries up to `saving` are over, so each of its keys is in a log, or waiting to be read again. */
static void mark_late(struct core *core)
{
    struct progress *progress = &core->progress;
    if (progress->is_recovering)
        return;
    if (is_warm(core, core->last_ticket, false) && has_had_late_passes(core, core->last_ticket) &&
        queries_passed(core, core->last_ticket, false)) {
        drop_late_marks(progress, progress->late_mark_count);
        position_copy(&progress->late_sent, &progress->saving);
    } else {
        add_late_mark(core);
    }
}

bool core_is_recovering(const struct core *core)
{
    return core->progress.is_recovering;
}

static bool is_released(const struct core *core, uint64_t sequence)
{
    FOR_EACH_ROUTE (route, core)
        if (passes_released(core, route) < sequence)
            return false;
    return core->released >= sequence;
}

static void begin_save(struct core *core)
{
    struct progress *progress = &core->progress;
    const struct mark *mark = &core->timeline.last_safe;
    bool is_draining = core->source == SOURCE_DRAINING;
    progress->next_ms = core->now_ms + (is_draining ? 1 : SAVE_EVERY_MS);
    progress->sequence = mark->sequence;
    progress->is_last = is_draining && mark->sequence == core->timeline.sequence;
    position_copy(&progress->saving, &mark->position);
}

static void make_text(struct core *core, bool is_immediate)
{
    core->progress.text_ticket = core->last_ticket;
    to_checkpoint(core, &core->progress.saving, is_immediate, &core->progress.text);
}

static void write_text(struct core *core)
{
    core->progress.stage = SAVE_WRITING;
    core->actions.save(core->actions.context, buf_slice(&core->progress.text));
}

/* Returns whether the stage is over. */
static bool run_stage(struct core *core)
{
    struct progress *progress = &core->progress;
    switch (progress->stage) {
    case SAVE_IDLE:
        if (core->now_ms < progress->next_ms)
            return false;
        begin_save(core);
        return true;
    case SAVE_RELEASING:
        if (!is_released(core, progress->sequence))
            return false;
        advance_late(core);
        break;
    case SAVE_QUERYING:
        if (!queries_passed(core, progress->ticket, false))
            return false;
        break;
    case SAVE_WARMING:
        if (!is_warm(core, progress->ticket, true))
            return false;
        mark_late(core);
        make_text(core, false);
        break;
    default:
        if (writes_all_done(core, progress->ticket)) {
            position_copy(&progress->late, &progress->late_sent);
            write_text(core);
        }
        return false;
    }
    progress->ticket = core_next_ticket(core);
    return true;
}

static bool has_read_backlog(const struct core *core)
{
    const struct timeline *timeline = &core->timeline;
    return timeline->backlog_end.offset && !timeline->is_open &&
           !offset_before(timeline->position.at, timeline->backlog_end);
}

void progress_tick(struct core *core)
{
    struct progress *progress = &core->progress;
    bool is_held = !progress->is_enabled || cache_events_hold_checkpoint(core);
    if (core->source != SOURCE_DETACHED && has_read_backlog(core))
        position_free(&progress->crashed_at);
    if (progress->stage == SAVE_WRITING)
        return;
    if (is_held || progress->is_outdated || progress->is_requested)
        progress->stage = SAVE_IDLE;
    progress->is_outdated = false;
    if (progress->is_requested) {
        progress->is_requested = progress->is_last = false;
        progress->is_forced = true;
        position_copy(&progress->saving, &progress->saved);
        make_text(core, true);
        write_text(core);
    }
    while (!is_held && progress->stage != SAVE_WRITING && run_stage(core))
        progress->stage++;
}

void core_saved(struct core *core, const struct error *failure)
{
    struct progress *progress = &core->progress;
    if (failure) {
        progress->problem = *failure;
        if (!progress->is_forced && core_log_due(core, &progress->log_ms))
            log_error("%s", failure->text);
    } else {
        progress->problem.text[0] = '\0';
        progress->is_drained = progress->is_last;
        position_copy(&progress->saved, &progress->saving);
    }
    progress->tried_ticket = progress->text_ticket;
    progress->is_forced = false;
    progress->stage = SAVE_IDLE;
    core->ticked_ms = 0;
}

void core_suspend_saves(struct core *core)
{
    core->progress.is_enabled = false;
}

void core_resume_saves(struct core *core)
{
    core->progress.is_enabled = true;
}

void core_save_now(struct core *core)
{
    core->progress.is_requested = true;
    core->ticked_ms = 0;
}

bool core_is_saving_now(const struct core *core)
{
    return core->progress.is_requested || core->progress.is_forced;
}

bool core_is_drained(const struct core *core)
{
    return core->progress.is_drained;
}
