#include "core/timeline.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "core/status.h"

enum { MAX_MARKS = 256, MARKS_PER_WINDOW = 64, MAX_SAMPLES = 4096, MAX_ENDS = 1024 };
enum { STUCK_MS = 10000, MAX_HOLD_MS = STUCK_MS / 2 }; /* the result of a slower SELECT is dropped instead */

int64_t core_window_ms(const struct config *config)
{
    int64_t lag_ms = 0;
    for (size_t i = 0; i < config->reader_count; i++)
        lag_ms = config->readers[i].lag_ms > lag_ms ? config->readers[i].lag_ms : lag_ms;
    return config->fill_window_ms + lag_ms;
}

void timeline_init(struct timeline *timeline, const struct config *config)
{
    *timeline = (struct timeline){
        .sequence = 1, .config = config, .aged_until_ms = INT64_MIN, .window_ms = core_window_ms(config)};
}

void timeline_free(struct timeline *timeline)
{
    timeline_reset(timeline, 0);
    position_free(&timeline->position);
    position_free(&timeline->replay_end);
    position_free(&timeline->last_settled.position);
    position_free(&timeline->last_safe.position);
    free(timeline->fences);
    free(timeline->marks);
    free(timeline->ends);
}

/* The last of the first `count` samples comes into force. */
static void adopt_samples(struct fence_history *fence, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        position_free(&fence->in_force.position);
        fence->in_force = fence->samples[i];
    }
    fence->sample_count -= count;
    if (count > 0)
        memmove(fence->samples, fence->samples + count, fence->sample_count * sizeof *fence->samples);
}

void timeline_reset(struct timeline *timeline, size_t fence_count)
{
    timeline->has_first_fences = timeline->fence_count == 0;
    for (struct fence_history *fence = timeline->fences; timeline->fence_count > 0; timeline->fence_count--, fence++) {
        adopt_samples(fence, fence->sample_count);
        position_free(&fence->in_force.position);
        free(fence->samples);
    }
    while (timeline->fence_count < fence_count)
        APPEND(timeline->fences, timeline->fence_count);
    while (timeline->mark_count > 0)
        position_free(&timeline->marks[--timeline->mark_count].position);
    timeline->end_count = 0;
    timeline->settles_on_arrival = false;
    timeline->aged_until_ms = INT64_MIN;
    timeline->sequence++;
}

static void pass_ends(struct timeline *timeline)
{
    size_t count = 0;
    while (count < timeline->end_count && !offset_before(timeline->reached, timeline->ends[count].at))
        count++;
    if (count == 0)
        return;
    if (timeline->ends[count - 1].asked_ms > timeline->caught_up_ms)
        timeline->caught_up_ms = timeline->ends[count - 1].asked_ms;
    timeline->end_count -= count;
    memmove(timeline->ends, timeline->ends + count, timeline->end_count * sizeof *timeline->ends);
}

/* With too many ends, every other one goes, which can only make the lag look longer. */
static void add_end(struct timeline *timeline, const struct fence_sample *sample)
{
    if (timeline->end_count == MAX_ENDS) {
        timeline->end_count /= 2;
        for (size_t i = 0; i < timeline->end_count; i++)
            timeline->ends[i] = timeline->ends[2 * i + 1];
    }
    *APPEND(timeline->ends, timeline->end_count) = (struct binlog_end){sample->position.at, sample->asked_ms};
    pass_ends(timeline);
}

void timeline_add_sample(struct timeline *timeline, size_t index, struct fence_sample *sample)
{
    struct fence_history *fence = &timeline->fences[index];
    if (index == 0)
        add_end(timeline, sample);
    fence->grace_ms = sample->grace_ms;
    bool is_needless = fence->sample_count > 0 && sample->taken_ms < fence->samples[fence->sample_count - 1].taken_ms +
                                                                         timeline->window_ms / MARKS_PER_WINDOW;
    if (is_needless || fence->sample_count == MAX_SAMPLES) /* an endless semi-sync timeout would keep them all */
        position_free(&sample->position);
    else
        *APPEND(fence->samples, fence->sample_count) = *sample;
}

void timeline_move(struct timeline *timeline, const struct position *position, bool rebases)
{
    position_copy(&timeline->position, position);
    timeline->reached = position->at;
    if (!rebases)
        return;
    position_free(&timeline->replay_end);
    timeline->last_safe.sequence = timeline->settled;
    position_copy(&timeline->last_safe.position, position);
}

static int64_t grace_ms(const struct timeline *timeline, const struct fence_history *fence)
{
    return timeline->position.has_gtids ? 0 : fence->grace_ms;
}

/* The first fence that did not show the position a window ago, or -1. */
static int find_behind(const struct timeline *timeline, const struct position *position)
{
    for (size_t i = 0; i < timeline->fence_count; i++) {
        const struct fence_sample *sample = &timeline->fences[i].in_force;
        if (!sample->everything && !position_covers(&sample->position, position))
            return (int)i;
    }
    return -1;
}

void timeline_begin_transaction(struct timeline *timeline, const struct position *end, bool bars_checkpoint,
                                int64_t logged_ms)
{
    if (timeline_is_replaying(timeline) && !position_covers(&timeline->replay_end, end))
        position_free(&timeline->replay_end);
    position_copy(&timeline->position, end);
    timeline->sequence++;
    timeline->is_open = true;
    timeline->bars_checkpoint = bars_checkpoint;
    timeline->settles_on_arrival = timeline->settles_on_arrival && find_behind(timeline, end) < 0;
    if (timeline->settles_on_arrival ||
        (logged_ms < timeline->aged_until_ms && position_covers(&timeline->fences->samples->position, end)))
        timeline->settled = timeline->sequence;
}

void timeline_end_transaction(struct timeline *timeline)
{
    if (timeline_is_replaying(timeline) && position_covers(&timeline->position, &timeline->replay_end))
        position_free(&timeline->replay_end);
    timeline->is_open = false;
    timeline->reached = timeline->position.at;
    pass_ends(timeline);
}

void timeline_note_timestamp(struct timeline *timeline, uint32_t timestamp, int64_t now_ms, int64_t unix_ms)
{
    int64_t age_ms = unix_ms - (int64_t)timestamp * 1000;
    int64_t then_ms = now_ms - (age_ms > 0 && timestamp ? age_ms : 0);
    if (!timeline->caught_up_ms || then_ms > timeline->caught_up_ms)
        timeline->caught_up_ms = then_ms ? then_ms : -1;
}

/* With too many marks, the newest moves forward instead. */
static void add_mark(struct timeline *timeline, int64_t now_ms)
{
    struct mark *mark = timeline->mark_count ? &timeline->marks[timeline->mark_count - 1] : &timeline->last_settled;
    if (mark->sequence == timeline->sequence || now_ms < mark->made_ms + timeline->window_ms / MARKS_PER_WINDOW)
        return;
    if (timeline->mark_count < MAX_MARKS)
        mark = APPEND(timeline->marks, timeline->mark_count);
    mark->sequence = timeline->sequence;
    mark->made_ms = now_ms;
    mark->caught_up_ms = timeline->caught_up_ms;
    mark->bars_checkpoint = timeline->bars_checkpoint;
    position_copy(&mark->position, &timeline->position);
}

static void settle_marks(struct timeline *timeline)
{
    size_t count = timeline->mark_count; /* from the newest, as an older one may lack the GTIDs that a reader needs */
    while (count > 0 && find_behind(timeline, &timeline->marks[count - 1].position) >= 0)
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

/* Moves a fence up to what was visible at `cutoff_ms`. Returns when the new sample became visible, or 0 if none has. */
static int64_t advance(const struct timeline *timeline, struct fence_history *fence, int64_t cutoff_ms)
{
    size_t count = 0;
    while (count < fence->sample_count && fence->samples[count].taken_ms + grace_ms(timeline, fence) <= cutoff_ms)
        count++;
    adopt_samples(fence, count);
    return count ? fence->in_force.taken_ms + grace_ms(timeline, fence) : 0;
}

/* A reader may have lagged until just now, so a commit's age says nothing of when the reader showed it. */
static int64_t find_aged_until_ms(const struct timeline *timeline, int64_t cutoff_ms, int64_t oldest_read_ms)
{
    const struct fence_history *source = timeline->fences;
    if (!timeline->has_first_fences || timeline->follows_crash || timeline->fence_count > 1 ||
        position_is_known(&source->in_force.position) || source->sample_count == 0 ||
        source->samples->taken_ms >= oldest_read_ms || !late_pass_delay_ms(timeline->config) ||
        timeline_is_replaying(timeline))
        return INT64_MIN;
    return earlier(cutoff_ms, oldest_read_ms) - source->samples->grace_ms;
}

/* Nothing settles during a replay, so a key gets only its last value from it, and does not go back in time. */
void timeline_tick(struct timeline *timeline, int64_t now_ms, int64_t oldest_read_ms)
{
    if (timeline->fence_count == 0)
        return;
    int64_t cutoff_ms = now_ms - timeline->window_ms;
    int64_t held_ms = oldest_read_ms > now_ms - MAX_HOLD_MS ? oldest_read_ms : now_ms - MAX_HOLD_MS;
    /* Less one, as a sample and a read in the same millisecond could be in either order. */
    int64_t visible_ms = advance(timeline, timeline->fences, earlier(held_ms, cutoff_ms) - 1);
    timeline->aged_until_ms = find_aged_until_ms(timeline, cutoff_ms, oldest_read_ms);
    if (visible_ms >= timeline->reads_valid_from_ms)
        timeline->reads_valid_from_ms = visible_ms + 1;
    for (size_t i = 1; i < timeline->fence_count; i++)
        advance(timeline, &timeline->fences[i], now_ms - timeline->config->fill_window_ms);
    add_mark(timeline, now_ms);
    if (timeline_is_replaying(timeline))
        return;
    settle_marks(timeline);
    timeline->settles_on_arrival = find_behind(timeline, &timeline->position) < 0;
}

int64_t timeline_visible_ms(const struct timeline *timeline, uint64_t sequence)
{
    if (sequence <= timeline->settled)
        return 0;
    const struct position *position = &timeline->position;
    for (size_t i = timeline->mark_count; i > 0 && timeline->marks[i - 1].sequence >= sequence; i--)
        position = &timeline->marks[i - 1].position;
    const struct fence_history *source = timeline->fences;
    for (size_t i = 0; timeline->fence_count > 0 && i <= source->sample_count; i++) {
        const struct fence_sample *sample = i ? &source->samples[i - 1] : &source->in_force;
        if (position_covers(&sample->position, position))
            return sample->taken_ms + grace_ms(timeline, source);
    }
    return INT64_MAX;
}

int64_t timeline_since_ms_after(const struct timeline *timeline, uint64_t sequence)
{
    const struct mark *mark = &timeline->last_settled;
    return mark->sequence <= sequence && mark->caught_up_ms ? mark->caught_up_ms : INT64_MIN;
}

int timeline_stuck_fence(const struct timeline *timeline, int64_t now_ms)
{
    enum { MAX_GRACE_MS = 60000 };
    if (timeline->mark_count == 0)
        return -1;
    int64_t grace = grace_ms(timeline, timeline->fences);
    int64_t patience_ms = timeline->window_ms * 9 / 8 + (grace < MAX_GRACE_MS ? grace : 0) + STUCK_MS;
    return now_ms > timeline->marks[0].made_ms + patience_ms ? find_behind(timeline, &timeline->marks[0].position) : -1;
}

int64_t timeline_lag_ms(const struct timeline *timeline, int64_t now_ms)
{
    int64_t lag_ms = timeline->caught_up_ms ? now_ms - timeline->caught_up_ms : 0;
    return timeline->end_count > 0 || timeline->is_open || lag_ms > LAG_RESOLUTION_MS ? lag_ms : 0;
}
