#include "engine/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/wait.h"
#include "engine/attach.h"
#include "engine/reload.h"

enum {
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 3000,
    CLASH_PAUSE_MS = 10000,
    LONGEST_TIMEOUT_S = 16 * STREAM_TIMEOUT_S
};

/* Servers in a topology have small ids or, by a common habit, their IPv4 addresses. This is the reserved 240/4. */
static uint32_t reserved_id(uint32_t number)
{
    return 0xF0000000 + number % 0x0FFFFFFF;
}

/* The daemons of a group share one, so that each displaces the stream of the last. */
static uint32_t choose_replica_id(const struct config *config)
{
    uint32_t number = config->standby ? XXH32(config->standby, strlen(config->standby), 0) : random_u32();
    return config->source.server_id ? (uint32_t)config->source.server_id : reserved_id(number);
}

static void plan_jump(struct feed *feed, enum jump jump, const char *what, const struct error *error)
{
    feed->jump = feed->rewound ? JUMP_TO_END : jump;
    snprintf(feed->jump_cause, sizeof feed->jump_cause, "%s: %.220s", what, error->text);
}

/* Whatever made the outbox's effects be dropped is over. */
static bool can_replay(const struct engine *engine)
{
    for (size_t i = 0; i < engine->routes.target_count; i++)
        if (!engine->routes.targets[i].cache->up && routes_target_has_outbox(&engine->routes, (uint32_t)i))
            return false;
    return !timeline_stuck(&engine->timeline, clock_ms(), NULL);
}

void feed_tend(struct engine *engine)
{
    struct feed *feed = &engine->feed;
    struct error reason;
    feed->may_reload = reloader_has_news(engine->reloader);
    if (!feed->lookout || feed->leaving)
        return;
    if (fence_went_back(engine->timeline.fences[0])) {
        error_set(&feed->problem, ERROR_PASSING, "the end of the binlog on %s has moved back",
                  feed->server.login.address.text);
        plan_jump(feed, JUMP_TO_FILE_START, "a reset of the binlog", &feed->problem);
        feed->leaving = true;
        return;
    }
    feed->server.durable = feed->server.durable && lookout_saw_durable(feed->lookout);
    if (!feed->loads.signs.now)
        lookout_take_signs(feed->lookout, feed->loads.period, &feed->loads.signs);
    enum lookout_news news = lookout_news(feed->lookout, &reason);
    if (news == LOOKOUT_REFUSED)
        feed->refusal = reason;
    feed->replays = news == LOOKOUT_QUIET && engine->dispatch.owes_replay && can_replay(engine);
    if (feed->replays)
        error_set(&reason, ERROR_PASSING, "going back to the checkpoint, for outbox entries that a cache has missed");
    feed->leaving = news != LOOKOUT_QUIET || feed->replays;
    if (feed->leaving)
        feed->problem = reason;
}

/* As after a crash, every key of the replay gets both passes again. */
static void go_back(struct engine *engine)
{
    struct position saved = {0};
    position_copy(&saved, &engine->progress.saved);
    position_copy(&engine->follower.decoder.position, &saved);
    timeline_restart(&engine->timeline);
    timeline_rebase(&engine->timeline, &saved);
    progress_rebase(&engine->progress, &saved);
    transaction_forget_prepared(&engine->follower.transaction);
    engine->dispatch.owes_replay = engine->feed.replays = false;
    position_free(&saved);
}

/* The fault may have been the network's, so the first time it is only tried again. */
static void note_unreadable(struct feed *feed, struct coordinate at, const struct error *error)
{
    if (feed->unreadable_at.offset && !coordinate_before(feed->unreadable_at, at))
        plan_jump(feed, JUMP_TO_END, "an unreadable event in the binlog", error);
    feed->unreadable_at = at;
}

static void begin_streaming(struct engine *engine)
{
    struct feed *feed = &engine->feed;
    const struct position *position = engine->routes.position;
    feed->streaming = feed->ever_streamed = true;
    feed->lookout = lookout_start(engine->config, &feed->server);
    feed->log_ms = 0;
    sync_note_group(engine);
    if (position->has_gtids)
        log_info("streaming from %s by GTID", feed->server.login.address.text);
    else
        log_info("streaming from %s at %s:%" PRIu64, feed->server.login.address.text, position->file,
                 position->at.offset);
}

/* Returns when the stream fails or should end. */
static void read_stream(struct engine *engine, struct error *error)
{
    struct feed *feed = &engine->feed;
    for (struct slice event; !feed->leaving && !engine->dispatch.abandon && stream_read(feed->stream, &event, error);) {
        if (!feed->streaming)
            begin_streaming(engine);
        engine->sync.wanted = engine->sync.wanted || stream_wants_acknowledgement(feed->stream);
        enum follow_result result = follow_event(engine, event, error);
        if (result == FOLLOW_UNREADABLE)
            note_unreadable(feed, engine->routes.position->at, error);
        if (result != FOLLOW_DONE || (feed->may_reload && !engine->follower.decoder.in_group &&
                                      reloader_has_news(engine->reloader) && !reload_rules(engine, error)))
            return;
        if (feed->loads.signs.now && !loads_repair(engine, error))
            return;
        feed->rewound = feed->rewound && coordinate_before(engine->routes.position->at, feed->end_at_attach);
    }
    if (feed->leaving)
        *error = feed->problem;
    else if (stream_error_is_gap(error))
        plan_jump(feed, JUMP_TO_FILE_START, "a gap in the binlog, which was purged, reset or cut short", error);
}

/* MariaDB can deadlock, and then takes no connections, when a stream displaces a semi-synchronous one of the same id.
 */
static struct stream *open_stream(const struct engine *engine, struct error *error)
{
    const struct feed *feed = &engine->feed;
    const struct position *from = engine->routes.position;
    bool takes_new_id = engine->config->sync && feed->server.mariadb && !engine->config->source.server_id;
    uint32_t id = takes_new_id ? reserved_id(random_u32()) : feed->replica_id;
    return engine->sync.attached
               ? stream_open_semisync(feed->replica_id, &feed->server, id, from, feed->timeout_s, error)
               : stream_open(&feed->server, id, from, feed->timeout_s, error);
}

/* A server can be silent for long while it looks for a GTID in a big file, so each fruitless wait is longer. */
static void follow_once(struct engine *engine, struct error *error)
{
    struct feed *feed = &engine->feed;
    const struct position *position = engine->routes.position;
    if (!attach(engine, error) || !sync_begin(engine, error))
        return;
    feed->stream = open_stream(engine, error);
    if (!feed->stream) {
        sync_end(&engine->sync);
        return;
    }
    follower_restart(&engine->follower, &feed->server);
    uint64_t groups = engine->follower.advances;
    int64_t began_ms = clock_ms();
    read_stream(engine, error);
    bool fruitless = engine->follower.advances == groups && clock_ms() - began_ms >= (int64_t)feed->timeout_s * 1000 &&
                     coordinate_before(position->at, feed->end_at_attach);
    feed->timeout_s = !fruitless                            ? STREAM_TIMEOUT_S
                      : feed->timeout_s < LONGEST_TIMEOUT_S ? feed->timeout_s * 2
                                                            : feed->timeout_s;
    if (feed->replays && !engine->dispatch.open_sequence)
        go_back(engine);
    feed->streaming = feed->leaving = false;
    lookout_stop(feed->lookout);
    sync_end(&engine->sync);
    stream_close(feed->stream);
    feed->lookout = NULL;
    feed->stream = NULL;
    unlogged_free(&feed->loads.signs);
}

static void note_failure(struct engine *engine, struct error *error)
{
    struct feed *feed = &engine->feed;
    if (stream_error_is_clash(error)) {
        error_prefix(error,
                     "another replica has the same server_id, %" PRIu32 "; give each its own, or leave server_id out",
                     feed->replica_id);
        feed->replica_id = choose_replica_id(engine->config);
    }
    if (log_due(&feed->log_ms) || strcmp(error->text, feed->problem.text) != 0)
        log_warn("not streaming: %s", error->text);
    feed->problem = *error;
}

bool feed_run(struct engine *engine, struct error *error)
{
    struct feed *feed = &engine->feed;
    feed->replica_id = choose_replica_id(engine->config);
    feed->timeout_s = STREAM_TIMEOUT_S;
    loads_resume(engine);
    for (int pause_ms = FIRST_PAUSE_MS; !engine_is_ending(engine);) {
        int64_t began_ms = clock_ms();
        *error = (struct error){0};
        if (reloader_has_news(engine->reloader))
            reload_rules_while_detached(engine);
        follow_once(engine, error);
        if (engine_is_ending(engine))
            break;
        if (!feed->ever_streamed && !engine->standby.ran_before && error->kind != ERROR_PASSING)
            return false;
        note_failure(engine, error);
        if (clock_ms() - began_ms > LONGEST_PAUSE_MS || feed->jump != JUMP_NONE)
            pause_ms = FIRST_PAUSE_MS;
        wait_ms(stream_error_is_clash(error) && engine->config->source.server_id ? CLASH_PAUSE_MS : pause_ms);
        pause_ms = pause_ms * 2 < LONGEST_PAUSE_MS ? pause_ms * 2 : LONGEST_PAUSE_MS;
    }
    return true;
}
