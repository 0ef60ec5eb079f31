#include "cli/tail/tailer.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/random.h"
#include "capture/follower.h"
#include "engine/causes.h"
#include "source/stream.h"

enum { MOST_HELD_MB = 256 };

struct tailer {
    struct lines *lines;
    struct server server;
    struct catalog catalog;
    struct follower follower;
    struct coordinate start; /* what ends before it, or at it, is not printed */
    size_t seen_rules;       /* the others are new members of families */
    bool is_too_large;       /* the open transaction */
};

static void adopt_rules(void *context)
{
    struct tailer *tailer = context;
    catalog_adopt_rules(&tailer->catalog);
    transaction_add_rules(&tailer->follower.transaction, tailer->catalog.rule_count);
    tailer->follower.tables_stale = true;
}

static void warn_of_gap(void *context, const char *cause)
{
    (void)context;
    fprintf(stderr, "stoker: outbox entries were missed: %s\n", cause);
}

static bool has_started(const struct tailer *tailer)
{
    return coordinate_before(tailer->start, tailer->follower.decoder.position.at);
}

/* `owed` has a flag for each rule, so that one statement gives it one line. */
static void owe(struct tailer *tailer, uint32_t rule, const struct watched *watched, bool *owed)
{
    struct buf cause = {0};
    struct error error;
    if (owed[rule] || !has_started(tailer) || !lines_want(tailer->lines, tailer->catalog.rules->at[rule]->config))
        return;
    owed[rule] = true;
    if (rule >= tailer->seen_rules)
        buf_add_text(&cause, CAUSE_NEW_RULE);
    else if (watched->cause[0])
        buf_add_text(&cause, watched->cause);
    else
        buf_printf(&cause, "the definition of %s.%s has changed", watched->database, watched->name);
    lines_add_resync(tailer->lines, rule, watched, buf_slice(&cause));
    if (!catalog_check_rule(&tailer->catalog, rule, &error))
        fprintf(stderr, "stoker: %s\n", error.text);
    buf_free(&cause);
}

static void take_change(struct tailer *tailer, struct watched *watched, struct coordinate end, bool *owed)
{
    for (struct dependent each = {0}; catalog_next_dependent(&tailer->catalog, watched, &each);)
        owe(tailer, each.rule, watched, owed);
    follower_prove_from(&tailer->follower, watched, end);
}

static bool reload(struct tailer *tailer, struct error *error)
{
    struct catalog *catalog = &tailer->catalog;
    struct position end = {0};
    struct sql *sql = server_connect(&tailer->server, SQL_READ_TIMEOUT_S, error);
    bool loaded =
        sql && catalog_refresh(catalog, sql, &tailer->server, error) && server_end(sql, &tailer->server, &end, error);
    bool *owed = xcalloc(catalog->rule_count, sizeof *owed);
    transaction_add_rules(&tailer->follower.transaction, catalog->rule_count);
    if (!tailer->start.offset)
        tailer->start = end.at;
    for (size_t i = 0; loaded && i < catalog->table_count; i++)
        if (catalog->tables[i]->changed)
            take_change(tailer, catalog->tables[i], end.at, owed);
    tailer->seen_rules = catalog->rule_count;
    tailer->follower.tables_stale = false;
    free(owed);
    position_free(&end);
    sql_close(sql);
    return loaded;
}

/* Where the daemon would spill to its disk, a file in memory stands in, up to a limit. */
static void before_rows(struct tailer *tailer, const struct rows *rows)
{
    struct transaction *transaction = &tailer->follower.transaction;
    const struct watched *watched = follower_table_of(&tailer->follower, rows);
    if (!watched)
        return;
    if (transaction->effects.file_size > (off_t)MOST_HELD_MB << 20)
        transaction->overflowed = tailer->is_too_large = true;
    if (transaction->effects.fd < 0)
        transaction->effects.fd = memfd_create("transaction", MFD_CLOEXEC);
    lines_mark(&transaction->effects.memory, watched, rows->kind);
}

static bool print_transaction(struct tailer *tailer, struct error *error)
{
    struct transaction *transaction = &tailer->follower.transaction;
    struct effect doubt;
    if (tailer->is_too_large)
        fprintf(stderr, "stoker: a transaction is left out, as its effects are over the %d MB that tail holds\n",
                MOST_HELD_MB);
    if (!spool_read(&transaction->effects, lines_add_effects, tailer->lines, error))
        return false;
    for (struct slice rest = buf_slice(&transaction->doubts); effect_next(&rest, &doubt);)
        lines_add_resync(tailer->lines, doubt.origin, NULL, doubt.value);
    return true;
}

static bool end_group(struct tailer *tailer, struct error *error)
{
    bool printed = !has_started(tailer) || print_transaction(tailer, error);
    transaction_clear(&tailer->follower.transaction);
    tailer->follower.map_count = 0;
    tailer->is_too_large = false;
    return printed && (!tailer->follower.tables_stale || reload(tailer, error));
}

static bool take_event(struct tailer *tailer, struct slice event, struct error *error)
{
    struct follower *follower = &tailer->follower;
    enum decode_result result = DECODE_EMPTY;
    struct item item;
    decoder_feed(&follower->decoder, event);
    while (!lines_ended(tailer->lines) && (result = decoder_next(&follower->decoder, &item, error)) == DECODE_ITEM) {
        if (item.kind == ITEM_ROWS)
            before_rows(tailer, &item.rows);
        bool going = follower_gather(follower, &item, error) && (!item.ends_group || end_group(tailer, error));
        outlet_flush(tailer->lines->outlet);
        if (!going)
            return false;
    }
    if (result == DECODE_FAILED || follower->decoder.in_group)
        return result != DECODE_FAILED;
    follower_retry(follower);
    return !follower->tables_stale || reload(tailer, error);
}

/* A server drops the older of two replicas that share an id. The range is the daemon's, which no server uses. */
static uint32_t choose_replica_id(const struct source_config *source)
{
    uint32_t id = 0xF0000000 + random_below(0x0FFFFFFF);
    return id == source->server_id ? id ^ 1 : id;
}

static bool follow(struct tailer *tailer, struct error *error)
{
    struct stream *stream = stream_open(&tailer->server, choose_replica_id(&tailer->lines->config->source),
                                        &tailer->follower.decoder.position, STREAM_TIMEOUT_S, error);
    struct slice event;
    follower_restart(&tailer->follower, &tailer->server);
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
    const struct catalog *catalog = &tailer->catalog;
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
static bool attach(struct tailer *tailer, struct rules *rules, struct error *error)
{
    const struct config *config = tailer->lines->config;
    struct position *position = &tailer->follower.decoder.position;
    struct sql *sql = server_choose(config, "", &tailer->server, error);
    bool attached =
        sql && server_check(sql, &tailer->server, config, error) && server_end(sql, &tailer->server, position, error);
    sql_close(sql);
    position->has_gtids = false;
    catalog_init(&tailer->catalog, rules, &tailer->server);
    return attached && reload(tailer, error) && check_rules(tailer, error);
}

bool tailer_run(struct rules *rules, struct lines *lines, struct error *error)
{
    struct tailer tailer = {.lines = lines};
    follower_open(&tailer.follower, &lines->config->source, &tailer.catalog,
                  (struct follower_hooks){adopt_rules, warn_of_gap, &tailer});
    transaction_init(&tailer.follower.transaction, "/dev/shm", rules->count);
    lines->catalog = &tailer.catalog;
    lines->position = &tailer.follower.decoder.position;
    bool ran = attach(&tailer, rules, error) && follow(&tailer, error);
    lines->catalog = NULL;
    lines->position = NULL;
    follower_free(&tailer.follower);
    catalog_free(&tailer.catalog);
    return ran || lines_ended(lines);
}
