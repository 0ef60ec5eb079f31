/* The daemon's side of the source: attaches, samples the fences, and hands over transactions as engine/ does. */
#include "sim/world.h"

enum { GRACE_MS = 1000 }; /* as in source/fence.c */

static void set_state(struct world *world)
{
    const struct daemon *daemon = &world->daemon;
    const struct stream *stream = &daemon->stream;
    core_set_source_state(daemon->core, !stream->is_attached || stream->awaits_save ? SOURCE_DETACHED
                                        : daemon->stops_ms                          ? SOURCE_DRAINING
                                        : stream->reads_schema                      ? SOURCE_READING_SCHEMA
                                                                                    : SOURCE_STREAMING);
}

static void set_server(struct stream *stream, unsigned server)
{
    stream->server = server;
    stream->identity[0] = (char)('0' + server);
}

void stream_start(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    const char *identity = world->daemon.resumed.identity;
    buf_free(&stream->effects);
    *stream = (struct stream){.position = database_commit_at(&world->daemon.resumed.position),
                              .lacks_offset = !world->daemon.resumed.position.file[0],
                              .resumes_ms = after_latency(world)};
    set_server(stream, identity ? (unsigned)(identity[0] - '0') : world->database.server);
    stream->recovers_ms = stream->resumes_ms + between(world, 0, 1000);
}

void stream_detach(struct world *world, int64_t until_ms)
{
    struct stream *stream = &world->daemon.stream;
    if (!world->daemon.core || stream->is_open)
        return;
    stream->is_attached = false;
    stream->resumes_ms = until_ms;
}

/*
 * A first start goes on from the end of the binlog, and so does a stream whose place in it has been purged. On a new
 * primary, it goes on by GTID.
 */
static void attach(struct world *world)
{
    struct core *core = world->daemon.core;
    struct stream *stream = &world->daemon.stream;
    bool has_gap = stream->position > 0 && stream->position < world->database.purged;
    bool jumps = stream->position == 0 || has_gap, switches = !jumps && stream->server != world->database.server;
    bool is_new = jumps || switches || !stream->has_attached;
    set_server(stream, world->database.server);
    stream->position = jumps ? world->database.logged : stream->position;
    TRACE(world, "stream: attaches after commit %u", stream->position);
    struct position from = database_position(world, stream->position);
    struct position end = database_position(world, world->database.logged);
    if (has_gap) {
        world->database.skipped = stream->position;
        core_suspend_saves(core);
        core_cancel_reads(core);
        core_resync(core, &(struct resync_request){EVERY_RULE, resync_cause(RESYNC_BINLOG)});
    }
    if (switches) {
        if (!core_can_change_server(core))
            fail(world, "a switchover would cost a resync");
        core_suspend_saves(core);
        core_change_server(core);
    }
    stream->lacks_offset = !jumps && (switches || stream->lacks_offset);
    if (stream->lacks_offset)
        position_forget_offset(&from);
    if (is_new)
        core_reset_fences(core, 1 + world->scenario.has_reader[READER_FENCED]);
    core_attach(core, &from, end.at, jumps);
    if (jumps || switches)
        core_postpone_resyncs(core, end.at);
    core_bind_rules(core, world->setup.plans, end.at);
    if (is_new)
        core_save_now(core);
    stream->awaits_save = stream->awaits_save || is_new;
    stream->is_attached = stream->has_attached = true;
    stream->snapshot = world->database.logged;
    position_free(&from);
    position_free(&end);
}

static void sample(struct world *world, enum reader reader)
{
    const struct scenario *s = &world->scenario;
    bool is_inexact = reader == READER_SOURCE && s->flavor == FLAVOR_MYSQL;
    unsigned shown = is_inexact || s->omission == OMIT_FENCE ? world->database.logged : world->database.visible[reader];
    struct fence_sample taken = {database_position(world, shown), world->now_ms, world->now_ms,
                                 .grace_ms = reader == READER_SOURCE && s->flavor != FLAVOR_MARIADB ? GRACE_MS : 0};
    core_fence_sample(world->daemon.core, reader, &taken);
}

static void sample_fences(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    if (world->now_ms < stream->samples_ms)
        return;
    stream->samples_ms = world->now_ms + world->scenario.tick_ms / 2;
    for (enum reader reader = READER_SOURCE; reader <= READER_FENCED; reader++)
        if (world->scenario.has_reader[reader] && world->now_ms >= world->faults.fence_stalls_ms[reader] &&
            (reader != READER_SOURCE || world->now_ms >= world->faults.source_down_ms))
            sample(world, reader);
}

static bool watches_items(const struct rule *rule)
{
    return strcmp(rule->config->watches[0].table.name, "items") == 0;
}

static enum resync_reason reason_for(const struct commit *commit, const struct plan *plan)
{
    if (!is_cascade(commit))
        return commit->kind != COMMIT_TRUNCATE ? RESYNC_ALTER : commit->logged_ms % 2 ? RESYNC_TRUNCATE : RESYNC_DROP;
    bool is_narrow = commit->kind == COMMIT_CASCADED_DELETE && !commit->lost_record && plan_has_key_for_each_row(plan);
    return is_narrow ? RESYNC_CASCADED_DELETE : RESYNC_CASCADE;
}

/* Hands the core a request for each rule on the items, as the daemon cannot tell which of them the commit changes. */
static void resync_items(struct world *world, struct commit *commit,
                         void (*hand_over)(struct world *, const struct resync_request *))
{
    const struct setup *setup = &world->setup;
    commit->needs_resync = true;
    for (struct rule_id rule = {0}; world->scenario.omission != OMIT_RESYNC && rule.index < setup->rules.count;
         rule.index++) {
        if (!watches_items(setup->rules.at[rule.index]))
            continue;
        enum resync_reason reason = reason_for(commit, setup->plans[rule.index]);
        if (reason != RESYNC_CASCADED_DELETE)
            world->resynced_kinds |= 1U << setup->kind_of_rule[rule.index];
        hand_over(world, &(struct resync_request){rule, resync_cause(reason)});
    }
}

static void resync_now(struct world *world, const struct resync_request *request)
{
    struct stream *stream = &world->daemon.stream;
    for (unsigned i = 0; world->database.commits[stream->position].kind == COMMIT_TRUNCATE && i < MAX_SERVERS; i++)
        stream->emptied_rules[i] |= 1U << request->rule.index;
    core_resync(world->daemon.core, request);
}

static void resync_for_late_pass(struct world *world, const struct resync_request *request)
{
    core_recover_resync(world->daemon.core, request->rule);
}

static void resync_once_proven(struct world *world, const struct resync_request *request)
{
    struct position end = database_position(world, world->daemon.stream.unproven_until);
    core_resync_from(world->daemon.core, request, end.at);
    position_free(&end);
}

/* Appends the effects that an earlier run recorded for a cascade. Returns whether there is a record. */
static bool recall_children(struct world *world, unsigned number, struct buf *effects)
{
    const struct commit *commit = &world->database.commits[number];
    bool is_recorded = commit->recorded_on == world->daemon.stream.server;
    if (is_recorded && commit->has_recorded_children)
        database_child_effects(world, number, effects);
    return is_recorded;
}

/* A standby has a state_dir of its own, and so no records. */
static void follow_cascade(struct world *world, struct commit *commit)
{
    struct stream *stream = &world->daemon.stream;
    commit->lost_record = false;
    if (commit->needs_resync || stream->position <= stream->snapshot) {
        bool is_recorded = recall_children(world, stream->position, &stream->effects);
        commit->has_recorded_children = is_recorded && commit->has_recorded_children;
        commit->lost_record = !is_recorded && stream->position <= database_commit_at(&world->daemon.resumed.furthest);
        resync_items(world, commit, resync_now);
    } else {
        database_child_effects(world, stream->position, &stream->effects);
        commit->has_recorded_children = true;
    }
    commit->recorded_on = world->scenario.has_standby || commit->lost_record ? 0 : stream->server;
}

static void recover(struct world *world)
{
    const struct checkpoint *resumed = &world->daemon.resumed;
    struct buf effects = {0};
    for (unsigned i = database_commit_at(&resumed->late) + 1; i <= database_commit_at(&resumed->position); i++) {
        database_effects(world, i, false, &effects);
        struct commit *commit = &world->database.commits[i];
        commit->lost_record = is_cascade(commit) && !recall_children(world, i, &effects);
        if (commit->lost_record)
            resync_items(world, commit, resync_for_late_pass);
    }
    TRACE(world, "stream: recovers the late passes after commit %u", database_commit_at(&resumed->late));
    core_recover(world->daemon.core, buf_slice(&effects));
    core_end_recovery(world->daemon.core, true);
    buf_free(&effects);
}

/* The definition that is read now is proven only from the end of the binlog on, and older snapshots are of no use. */
static void redefine(struct world *world)
{
    struct core *core = world->daemon.core;
    struct stream *stream = &world->daemon.stream;
    struct commit *commit = &world->database.commits[stream->position];
    struct position end = database_position(world, world->database.logged);
    stream->unproven_until = stream->snapshot = world->database.logged;
    setup_bind(world);
    core_bind_rules(core, world->setup.plans, end.at);
    position_free(&end);
    if (commit->kind == COMMIT_HARMLESS_ALTER)
        return;
    for (struct rule_id rule = {0}; rule.index < world->setup.rules.count; rule.index++)
        if (watches_items(world->setup.rules.at[rule.index]))
            core_note_redefinition(core, rule);
    resync_items(world, commit, resync_once_proven);
}

static void begin_transaction(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    struct commit *commit = &world->database.commits[++stream->position];
    struct commits commits = {database_position(world, stream->position), .count = 1};
    commits.first_timestamp = commits.end.timestamp;
    if (world->scenario.flavor != FLAVOR_MARIADB && world->seed % 4) /* MySQL 5.7 does not say either */
        commits.age_ms = world->now_ms - commit->logged_ms;
    TRACE(world, "stream: commit %u", stream->position);
    core_begin_transaction(world->daemon.core, &commits);
    position_free(&commits.end);
    stream->is_open = true;
    stream->submitted = stream->effects.size = 0;
    database_effects(world, stream->position, stream->position <= stream->unproven_until, &stream->effects);
    stream->reads_schema = commit->kind == COMMIT_ALTER || commit->kind == COMMIT_HARMLESS_ALTER;
    if (stream->reads_schema)
        stream->resumes_ms = after_latency(world);
    else if (is_cascade(commit))
        follow_cascade(world, commit);
    else if (commit->needs_resync)
        resync_items(world, commit, resync_now);
}

/* A transaction may come in pieces, with ticks and faults between them. Returns whether the core has all of it. */
static bool submit(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    struct slice piece = slice_after(buf_slice(&stream->effects), stream->submitted), rest = piece;
    struct effect effect;
    if (chance(world, 15)) {
        for (unsigned count = 1 + below(world, 8); count > 0 && effect_next(&rest, &effect);)
            count--;
        piece.size -= rest.size;
        stream->resumes_ms = world->now_ms + 1;
    }
    stream->submitted += piece.size - core_submit(world->daemon.core, piece).size;
    return stream->submitted == stream->effects.size;
}

static bool has_arrived(struct world *world, unsigned commit)
{
    return commit <= world->database.logged && !world->daemon.stops_ms &&
           is_due(world, world->database.commits[commit].logged_ms + world->scenario.latency_ms / 3);
}

/* A stream that starts by GTID is told its file and offset by an event of no transaction. */
static void learn_offset(struct world *world)
{
    struct commits none = {.end = database_position(world, world->daemon.stream.position)};
    none.first_timestamp = none.end.timestamp;
    core_begin_transaction(world->daemon.core, &none);
    core_end_transaction(world->daemon.core);
    world->daemon.stream.lacks_offset = false;
    position_free(&none.end);
}

static void follow(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    if (stream->lacks_offset)
        learn_offset(world);
    while (is_due(world, later(stream->resumes_ms, world->faults.stream_stalls_ms))) {
        if (!stream->is_open) {
            if (!has_arrived(world, stream->position + 1))
                return;
            begin_transaction(world);
            continue;
        }
        if (stream->reads_schema)
            redefine(world);
        stream->reads_schema = false;
        if (!submit(world)) {
            is_due(world, stream->resumes_ms);
            return;
        }
        core_end_transaction(world->daemon.core);
        stream->is_open = false;
    }
}

/* The engine streams only once what the start has made pending is on disk. */
static void await_save(struct world *world)
{
    struct core *core = world->daemon.core;
    if (core_is_saving_now(core))
        return;
    world->daemon.stream.awaits_save = core_status(core).save_problem[0];
    (world->daemon.stream.awaits_save ? core_save_now : core_resume_saves)(core);
}

void stream_prepare(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    bool is_shown = world->database.visible[READER_SOURCE] >= world->database.inherited; /* the engine waits for that */
    if (!stream->is_attached && is_due(world, stream->resumes_ms) && is_shown)
        attach(world);
    if (stream->has_attached)
        sample_fences(world);
    if (stream->awaits_save)
        await_save(world);
    set_state(world);
}

void stream_step(struct world *world)
{
    struct stream *stream = &world->daemon.stream;
    if (stream->is_attached && !stream->awaits_save) {
        if (core_is_recovering(world->daemon.core) && world->now_ms >= stream->recovers_ms)
            recover(world);
        follow(world);
    }
    set_state(world);
}
