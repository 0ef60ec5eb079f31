#include "engine/send/timeline.h"

#include "base/alloc.h"

enum { MOST_MARKS = 256, MARKS_PER_WINDOW = 64, STUCK_MS = 10000 };
enum { LONGEST_HOLD_MS = STUCK_MS / 2 }; /* a slower SELECT is dropped instead */

int64_t timeline_window_ms(const struct config *config)
{
    int64_t lag_ms = 0;
    for (size_t i = 0; i < config->reader_count; i++)
        lag_ms = config->readers[i].lag_ms > lag_ms ? config->readers[i].lag_ms : lag_ms;
    return config->fill_window_ms + lag_ms;
}

void timeline_init(struct timeline *timeline, const struct config *config)
{
    *timeline = (struct timeline){.sequence = 1, .config = config, .window_ms = timeline_window_ms(config)};
}

static void stop_fences(struct timeline *timeline)
{
    while (timeline->fence_count > 0)
        fence_stop(timeline->fences[--timeline->fence_count]);
}

void timeline_free(struct timeline *timeline)
{
    stop_fences(timeline);
    timeline_restart(timeline);
    position_free(&timeline->last_settled.position);
    position_free(&timeline->last_safe.position);
    free(timeline->fences);
    free(timeline->marks);
}

void timeline_watch(struct timeline *timeline, const struct server *source)
{
    const struct config *config = timeline->config;
    stop_fences(timeline);
    *APPEND(timeline->fences, timeline->fence_count) = fence_start(source, NULL, timeline->window_ms);
    for (size_t i = 0; i < config->reader_count; i++)
        if (config->readers[i].host.count > 0)
            *APPEND(timeline->fences, timeline->fence_count) =
                fence_start(source, &config->readers[i], timeline->window_ms);
    timeline->chased_ms = 0;
    timeline_restart(timeline);
}

void timeline_restart(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->fence_count; i++)
        fence_reset(timeline->fences[i]);
    while (timeline->mark_count > 0)
        position_free(&timeline->marks[--timeline->mark_count].position);
    timeline->catching_up = false;
    timeline->sequence++;
}

void timeline_rebase(struct timeline *timeline, const struct position *position)
{
    timeline->last_safe.sequence = timeline->settled;
    position_copy(&timeline->last_safe.position, position);
}

/* The first fence that does not cover the position, or NULL. */
static struct fence *find_behind(const struct timeline *timeline, const struct position *position)
{
    for (size_t i = 0; i < timeline->fence_count; i++)
        if (!fence_covers(timeline->fences[i], position))
            return timeline->fences[i];
    return NULL;
}

void timeline_step(struct timeline *timeline, const struct position *position)
{
    timeline->sequence++;
    timeline->catching_up = timeline->catching_up && !find_behind(timeline, position);
    if (timeline->catching_up)
        timeline->settled = timeline->sequence;
}

/* With too many marks, the newest moves forward instead. */
static void add_mark(struct timeline *timeline, const struct position *position, int64_t now_ms)
{
    struct mark *mark = timeline->mark_count ? &timeline->marks[timeline->mark_count - 1] : &timeline->last_settled;
    if (mark->sequence == timeline->sequence || now_ms < mark->made_ms + timeline->window_ms / MARKS_PER_WINDOW)
        return;
    if (timeline->mark_count < MOST_MARKS)
        mark = APPEND(timeline->marks, timeline->mark_count);
    mark->sequence = timeline->sequence;
    mark->made_ms = now_ms;
    mark->bars_checkpoint = timeline->bars_checkpoint;
    position_copy(&mark->position, position);
}

static void settle_marks(struct timeline *timeline)
{
    size_t count = timeline->mark_count; /* from the newest, as an older one may lack the GTIDs that a reader needs */
    while (count > 0 && find_behind(timeline, &timeline->marks[count - 1].position))
        count--;
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++) {
        position_free(&timeline->last_settled.position);
        timeline->last_settled = timeline->marks[i];
        if (!timeline->last_settled.bars_checkpoint) {
            timeline->last_safe.sequence = timeline->last_settled.sequence;
            position_copy(&timeline->last_safe.position, &timeline->last_settled.position);
        }
    }
    timeline->mark_count -= count;
    memmove(timeline->marks, timeline->marks + count, timeline->mark_count * sizeof *timeline->marks);
    if (timeline->last_settled.sequence > timeline->settled)
        timeline->settled = timeline->last_settled.sequence;
}

static void chase(struct timeline *timeline, const struct position *position, int64_t now_ms)
{
    if (timeline->chased_ms && coordinate_before(position->at, timeline->chased))
        return;
    timeline->chased = fence_newest(timeline->fences[0]);
    timeline->chased_ms = coordinate_before(position->at, timeline->chased) ? now_ms : 0;
}

void timeline_tick(struct timeline *timeline, const struct position *position, int64_t now_ms, int64_t oldest_read_ms)
{
    if (timeline->fence_count == 0)
        return;
    int64_t cutoff_ms = now_ms - timeline->window_ms;
    if (oldest_read_ms < now_ms - LONGEST_HOLD_MS)
        oldest_read_ms = now_ms - LONGEST_HOLD_MS;
    /* Less one, as a sample and a read in the same millisecond could be in either order. */
    int64_t visible_ms = fence_advance(
        timeline->fences[0], (oldest_read_ms < cutoff_ms ? oldest_read_ms : cutoff_ms) - 1, position->has_gtids);
    if (visible_ms >= timeline->reads_valid_from_ms)
        timeline->reads_valid_from_ms = visible_ms + 1;
    for (size_t i = 1; i < timeline->fence_count; i++)
        fence_advance(timeline->fences[i], now_ms - timeline->config->fill_window_ms, true);
    add_mark(timeline, position, now_ms);
    settle_marks(timeline);
    timeline->catching_up = !find_behind(timeline, position);
    chase(timeline, position, now_ms);
}

bool timeline_stuck(const struct timeline *timeline, int64_t now_ms, struct buf *why)
{
    enum { LONGEST_GRACE_MS = 60000 };
    if (timeline->mark_count == 0)
        return false;
    int64_t grace_ms = fence_grace_ms(timeline->fences[0]);
    int64_t patience_ms = timeline->window_ms * 9 / 8 + (grace_ms < LONGEST_GRACE_MS ? grace_ms : 0) + STUCK_MS;
    struct fence *behind =
        now_ms > timeline->marks[0].made_ms + patience_ms ? find_behind(timeline, &timeline->marks[0].position) : NULL;
    if (behind && why)
        fence_explain(behind, why);
    return behind != NULL;
}

int64_t timeline_lag_ms(const struct timeline *timeline, int64_t now_ms)
{
    return timeline->chased_ms ? now_ms - timeline->chased_ms : 0;
}
