#include "cli/tail/tailer.h"

#include <stdio.h>

#include "base/alloc.h"
#include "capture/capture.h"
#include "source/stream.h"

enum { MAX_HELD_MB = 256 };

struct tailer {
    struct lines *lines;
    struct server server;
    struct capture *capture;
    struct binlog_offset start; /* what ends before it, or at it, is not printed */
    size_t seen_rules;          /* the others are new members of table patterns */
};

static bool has_started(const struct tailer *tailer)
{
    return offset_before(tailer->start, capture_position(tailer->capture)->at);
}

static void print_definition_resync(struct tailer *tailer, struct definition_resync resync)
{
    const struct catalog *catalog = tailer->lines->catalog;
    uint32_t rule = resync.request.rule.index;
    struct error error;
    if (!lines_want(tailer->lines, catalog->rules->at[rule]->config))
        return;
    if (rule >= tailer->seen_rules)
        resync.request.cause = resync_cause(RESYNC_NEW_RULE);
    lines_add_resync(tailer->lines, &resync.request, resync.database, resync.table);
    if (!catalog_check_rule(catalog, rule, &error))
        fprintf(stderr, "stoker: %s\n", error.text);
}

/* One statement gives a rule one line, however many of its tables it changes. */
static void print_definitions(struct tailer *tailer, const struct definitions *definitions)
{
    bool *printed = xcalloc(definitions->rule_count + 1, sizeof *printed);
    if (!tailer->start.offset)
        tailer->start = definitions->from;
    for (size_t i = 0; has_started(tailer) && i < definitions->resync_count; i++) {
        uint32_t rule = definitions->resyncs[i].request.rule.index;
        if (!printed[rule])
            print_definition_resync(tailer, definitions->resyncs[i]);
        printed[rule] = true;
    }
    tailer->seen_rules = definitions->rule_count;
    free(printed);
}

static bool ask(struct tailer *tailer, struct sql *sql, struct error *error)
{
    if (!capture_ask(tailer->capture, sql, error))
        return false;
    const struct definitions *definitions = capture_take_definitions(tailer->capture, NULL);
    if (definitions)
        print_definitions(tailer, definitions);
    return true;
}

static void print_transaction(struct tailer *tailer)
{
    const struct captured *transaction = capture_transaction(tailer->capture);
    if (transaction->too_large)
        fprintf(stderr,
                "stoker: a transaction is left out, as its keys and values are over the %d MB that tail holds\n",
                MAX_HELD_MB);
    for (struct slice effects; !lines_ended(tailer->lines) && capture_next_effects(tailer->capture, &effects);)
        lines_add_effects(tailer->lines, effects);
    for (size_t i = 0; i < transaction->request_count; i++)
        lines_add_resync(tailer->lines, &transaction->requests[i], NULL, NULL);
    if (transaction->outbox_gap)
        fprintf(stderr, "stoker: outbox entries were missed: %s\n", transaction->outbox_gap);
}

static bool take_event(struct tailer *tailer, struct slice event, struct error *error)
{
    capture_feed(tailer->capture, event);
    for (enum capture_step step = CAPTURE_MORE; step != CAPTURE_EVENT_DONE && !lines_ended(tailer->lines);) {
        step = capture_step(tailer->capture, error);
        if (step == CAPTURE_CASCADE)
            capture_follow_cascades(tailer->capture);
        if (step == CAPTURE_UNREADABLE || (step == CAPTURE_ASK && !ask(tailer, NULL, error)))
            return false;
        if (step == CAPTURE_TRANSACTION && has_started(tailer))
            print_transaction(tailer);
        outlet_flush(tailer->lines->outlet);
    }
    return true;
}

static bool follow(struct tailer *tailer, struct error *error)
{
    struct stream *stream = stream_open(&tailer->server, stream_spare_id(&tailer->lines->config->source),
                                        capture_position(tailer->capture), STREAM_TIMEOUT_S, error);
    struct slice event;
    bool going = stream && stream_read(stream, &event, error);
    if (going)
        fprintf(stderr, "stoker: following %s from the end of its binlog\n", tailer->server.login.address.text);
    while (going && (going = take_event(tailer, event, error)) && !lines_ended(tailer->lines))
        going = stream_read(stream, &event, error);
    stream_close(stream);
    return going;
}

/* The daemon may be running with a broken rule, so that stops a tail only if it leaves nothing to follow. */
static bool check_rules(const struct tailer *tailer, struct error *error)
{
    const struct catalog *catalog = tailer->lines->catalog;
    size_t wanted = 0, unfit = 0;
    for (uint32_t rule = 0; rule < catalog->rule_count; rule++)
        wanted += lines_want(tailer->lines, catalog->rules->at[rule]->config);
    for (uint32_t rule = 0; rule < catalog->rule_count; rule++) {
        if (!lines_want(tailer->lines, catalog->rules->at[rule]->config) || catalog_check_rule(catalog, rule, error))
            continue;
        if (++unfit == wanted)
            return false;
        fprintf(stderr, "stoker: %s\n", error->text);
    }
    return true;
}

/*
 * The stream starts from before the definitions are read, so that it shows any DDL meanwhile, and the lines from after.
 * It goes by file and offset, which unlike GTIDs the server need not search for.
 */
static bool attach(struct tailer *tailer, struct error *error)
{
    const struct config *config = tailer->lines->config;
    struct position end = {0};
    struct sql *sql = server_choose(config, "", &tailer->server, error);
    bool attached =
        sql && server_check(sql, &tailer->server, config, error) && server_end(sql, &tailer->server, &end, error);
    end.has_gtids = false;
    capture_seek(tailer->capture, &end);
    capture_restart(tailer->capture, &tailer->server);
    attached = attached && ask(tailer, sql, error) && check_rules(tailer, error);
    position_free(&end);
    sql_close(sql);
    return attached;
}

bool tailer_run(struct rules *rules, struct lines *lines, struct error *error)
{
    struct capture_options options = {&lines->config->source, .max_spooled = (off_t)MAX_HELD_MB << 20,
                                      .marks_rows = true, .keeps_snapshots = true};
    struct tailer tailer = {.lines = lines, .capture = capture_new(rules, options)};
    lines->catalog = capture_catalog(tailer.capture);
    lines->position = capture_position(tailer.capture);
    bool ran = attach(&tailer, error) && follow(&tailer, error);
    lines->catalog = NULL;
    lines->position = NULL;
    capture_free(tailer.capture);
    return ran || lines_ended(lines);
}
