#include "capture/replay.h"

#include <poll.h>

#include "base/alloc.h"
#include "base/wait.h"
#include "capture/capture.h"
#include "capture/cascade_log.h"
#include "catalog/alteration.h"
#include "rules/effects.h"
#include "source/stream.h"

#define NO_RULE UINT32_MAX

struct replayer {
    const struct replay *replay;
    struct rules rules;
    struct capture *capture;
    uint32_t *ids; /* for each of `rules`, the index of the caller's rule, or NO_RULE */
    size_t id_count;
    bool *matched; /* for each of the caller's rules, as two may differ only in their caches */
    struct buf translated;
    struct logged_cascades logged;
    struct binlog_offset binlog_end; /* ends the replay too, in case `to` has GTIDs that the binlog lacks */
    bool is_over;
    struct column_list resyncs;    /* the indexes of the caller's rules that need one */
    const struct catalog *learned; /* of an earlier reading of the stretch, or NULL */
};

static uint32_t match_rule(struct replayer *replayer, const struct rule *rule)
{
    const struct replay *replay = replayer->replay;
    for (uint32_t i = 0; i < replay->rule_count; i++) {
        if (!replayer->matched[i] && replay->fingerprints[i] == rule->fingerprint) {
            replayer->matched[i] = true;
            return i;
        }
    }
    return NO_RULE;
}

static void match_new_rules(struct replayer *replayer)
{
    while (replayer->id_count < replayer->rules.count) {
        uint32_t id = match_rule(replayer, replayer->rules.at[replayer->id_count]);
        *APPEND(replayer->ids, replayer->id_count) = id;
    }
}

static bool is_for_cascade(enum resync_reason reason)
{
    return reason == RESYNC_CASCADE || reason == RESYNC_CASCADED_DELETE;
}

/* Passes a resync on only if it is for keys that the daemon's own stream could find, and a replay cannot. */
static void pass_on(struct replayer *replayer, struct resync_request request)
{
    enum resync_reason reason = request.cause.reason;
    if (!is_for_cascade(reason) && reason != RESYNC_DDL && reason != RESYNC_UNPROVEN_ROWS)
        return;
    if (replayer->ids[request.rule.index] != NO_RULE)
        column_list_add(&replayer->resyncs, replayer->ids[request.rule.index]);
}

/* The resyncs that a logged cascade did need are in the checkpoint, to be repeated. */
static void pass_on_cascades(struct replayer *replayer, const struct captured *transaction)
{
    enum { CHUNK_BYTES = 64 << 10 };
    const struct replay *replay = replayer->replay;
    struct buf *effects = &replayer->translated;
    struct slice record = {0};
    struct effect effect;
    bool is_logged = logged_cascades_find(&replayer->logged, replay->server, transaction->end, &record);
    for (size_t i = 0; i < transaction->request_count; i++)
        if (!is_logged || !is_for_cascade(transaction->requests[i].cause.reason))
            pass_on(replayer, transaction->requests[i]);
    while (record.size > 0 && !replayer->is_over) {
        effects->size = 0;
        for (uint64_t fingerprint; effects->size < CHUNK_BYTES && logged_cascades_next(&record, &fingerprint, &effect);)
            for (uint32_t i = 0; i < replay->rule_count; i++)
                if (replay->fingerprints[i] == fingerprint)
                    effect_append_as(effects, effect, (struct rule_id){i});
        replayer->is_over = !replay->take(replay->context, buf_slice(effects));
    }
}

static struct slice translate(struct replayer *replayer, struct slice effects)
{
    replayer->translated.size = 0;
    for (struct effect effect; effect_next(&effects, &effect);)
        if (replayer->ids[effect.rule.index] != NO_RULE)
            effect_append_as(&replayer->translated, effect, (struct rule_id){replayer->ids[effect.rule.index]});
    return buf_slice(&replayer->translated);
}

static void take_transaction(struct replayer *replayer)
{
    const struct replay *replay = replayer->replay;
    match_new_rules(replayer);
    pass_on_cascades(replayer, capture_transaction(replayer->capture));
    for (struct slice effects; !replayer->is_over && capture_next_effects(replayer->capture, &effects);)
        replayer->is_over = !replay->take(replay->context, translate(replayer, effects));
    const struct position *end = capture_transaction(replayer->capture)->end;
    replayer->is_over = replayer->is_over || position_covers(end, &replay->saved->position) ||
                        !offset_before(end->at, replayer->binlog_end);
}

static void rewind_tables(struct catalog *catalog, const struct catalog *learned)
{
    for (struct watched **each = learned->tables; each < learned->tables + learned->table_count; each++) {
        struct watched *watched = catalog_find(catalog, slice_of((*each)->database), slice_of((*each)->name));
        if (watched && alteration_can_rewind(*each))
            alteration_rewind(watched, *each);
    }
}

static bool ask(struct replayer *replayer, struct error *error)
{
    if (!capture_ask(replayer->capture, NULL, error))
        return false;
    const struct definitions *definitions = capture_take_definitions(replayer->capture, replayer->replay->saved);
    if (!definitions)
        return true;
    if (replayer->learned)
        rewind_tables(capture_catalog(replayer->capture), replayer->learned);
    replayer->learned = NULL;
    replayer->binlog_end = definitions->from;
    match_new_rules(replayer);
    for (size_t i = 0; i < definitions->resync_count; i++)
        pass_on(replayer, definitions->resyncs[i].request);
    return true;
}

/* A long stretch may never wait for the server. Waiting for room to write, which there always is, notices a stop. */
static bool read_stretch(struct replayer *replayer, struct stream *stream, struct error *error)
{
    enum { STEPS_PER_STOP_CHECK = 256 };
    struct capture *capture = replayer->capture;
    struct slice event;
    for (unsigned steps = 1; !replayer->is_over; steps++) {
        if (steps % STEPS_PER_STOP_CHECK == 0 && !wait_fd(stream_socket(stream), POLLOUT, STREAM_TIMEOUT_S * 1000))
            return FAIL(error, "stopping");
        switch (capture_step(capture, error)) {
        case CAPTURE_EVENT_DONE:
            if (!stream_read(stream, &event, error))
                return false;
            capture_feed(capture, event);
            break;
        case CAPTURE_MORE:
            break;
        case CAPTURE_TRANSACTION:
            take_transaction(replayer);
            break;
        case CAPTURE_ASK:
            if (!ask(replayer, error))
                return false;
            break;
        case CAPTURE_CASCADE:
            capture_follow_cascades(capture);
            break;
        case CAPTURE_UNREADABLE:
            return false;
        }
    }
    return true;
}

static bool run(struct replayer *replayer, struct error *error)
{
    const struct replay *replay = replayer->replay;
    const struct config *config = replay->config;
    struct stream *stream = NULL;
    replayer->matched = xcalloc(replay->rule_count + 1, sizeof *replayer->matched);
    logged_cascades_load(&replayer->logged, config->state_dir);
    if (rules_load(&replayer->rules, config, error))
        stream = stream_open(replay->server, stream_spare_id(&config->source), &replay->saved->late, STREAM_TIMEOUT_S,
                             error);
    replayer->capture = capture_new(
        &replayer->rules, (struct capture_options){&config->source, config->state_dir, .trusts_definitions = true});
    capture_seek(replayer->capture, &replay->saved->late);
    capture_restart(replayer->capture, replay->server);
    bool read = stream && read_stretch(replayer, stream, error);
    stream_close(stream);
    return read;
}

static void free_replayer(struct replayer *replayer)
{
    if (!replayer->capture)
        return;
    capture_free(replayer->capture);
    rules_free(&replayer->rules);
    buf_free(&replayer->translated);
    logged_cascades_free(&replayer->logged);
    free(replayer->ids);
    free(replayer->matched);
    free(replayer->resyncs.at);
}

static bool can_rewind(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->table_count; i++)
        if (alteration_can_rewind(catalog->tables[i]))
            return true;
    return false;
}

/*
 * The checkpoint has the definitions of the stretch's end. If columns were added within it, the first reading misplaces
 * the cells of the rows before that, but learns enough for a second to do without a resync.
 */
bool replay_run(const struct replay *replay, struct error *error)
{
    if (position_covers(&replay->saved->late, &replay->saved->position))
        return true;
    struct replayer first = {.replay = replay}, second = first, *last = &first;
    bool read = run(&first, error);
    if (read && first.resyncs.count > 0 && can_rewind(capture_catalog(first.capture))) {
        second.learned = capture_catalog(first.capture);
        last = &second;
        read = run(last, error);
    }
    for (size_t i = 0; i < last->resyncs.count; i++)
        replay->resync(replay->context, (struct rule_id){last->resyncs.at[i]});
    free_replayer(&first);
    free_replayer(&second);
    return read;
}
