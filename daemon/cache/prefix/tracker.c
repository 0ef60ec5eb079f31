#include "cache/prefix/tracker.h"

#include <search.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/encode.h"
#include "base/log.h"
#include "base/printable.h"
#include "base/thread.h"
#include "base/wait.h"
#include "model/cache_op.h"

enum { POLL_MS = 1000, POLLED_SCOPES_PER_MS = 10, RETRY_MS = 200, LATE_MS = 250, MAX_DESCRIBED = 10 };

struct scope {
    struct slice name; /* first, as the tree compares it */
    uint64_t round;    /* the last that asked for it */
    bool was_skipped;  /* a delete found no value in force */
    struct prefix_value in_force, highest_ever;
    struct prefix_value held[]; /* by each server */
};

struct server_reader {
    struct prefix_tracker *tracker;
    struct cache_server server;
    struct thread thread;
    atomic_bool reconnects;

    /* Under the tracker's lock */
    uint64_t answered;    /* the last round */
    int64_t busy_from_ms; /* 0 between reads */
    bool was_left_out;    /* of a round, since its last read of every scope began */
    struct error problem;
};

struct prefix_tracker {
    const struct cache_setup *setup;
    int wakeup;
    size_t users, reader_count;
    struct server_reader *readers;

    pthread_mutex_t lock; /* over the rest */
    void *tree;
    struct scope **scopes;
    size_t scope_count;
    uint64_t round, doubts;
    struct prefix_value highest_ever; /* of any scope */
    bool has_changed;                 /* a value in force, since the last record was made */
};

/* One read of one server. A scope's name never changes, so it can be used without the lock. */
struct reading {
    struct scope **scopes;
    struct slice *names;
    size_t count;
    uint64_t round;
    bool was_left_out;
};

static struct scope *find_scope(struct prefix_tracker *tracker, struct slice name)
{
    struct scope **found = tfind(&name, &tracker->tree, slice_compare_at);
    if (found)
        return *found;
    size_t size = sizeof(struct scope) + tracker->reader_count * sizeof(struct prefix_value);
    struct scope *scope = *APPEND(tracker->scopes, tracker->scope_count) = xcalloc(1, size + name.size);
    scope->name = (struct slice){memcpy((char *)scope + size, name.data, name.size), name.size};
    if (!tsearch(scope, &tracker->tree, slice_compare_at))
        abort();
    return scope;
}

static void log_change(const struct prefix_tracker *tracker, const struct scope *scope, bool is_doubt)
{
    const struct cache_config *config = tracker->setup->config;
    struct buf name = {0};
    prefix_add_key_name(config->prefix_key, scope->name, &name);
    log_info("cache \"%s\": the prefix key %s is now %s%s", config->name, buf_text(&name), scope->in_force.text,
             is_doubt ? ", under which keys may have missed changes" : "");
    buf_free(&name);
}

static bool is_new_number(const struct prefix_value *value, const struct prefix_value *highest_ever)
{
    return highest_ever->text[0] && prefix_value_is_number(value) && prefix_value_compare(value, highest_ever) > 0;
}

static void raise_to(struct prefix_value *highest, const struct prefix_value *value)
{
    if (prefix_value_compare(value, highest) > 0)
        *highest = *value;
}

static void put_in_force(struct prefix_tracker *tracker, struct scope *scope, const struct prefix_value *value,
                         const struct prefix_value *highest_ever)
{
    scope->in_force = *value;
    raise_to(&scope->highest_ever, highest_ever);
    raise_to(&tracker->highest_ever, highest_ever);
    tracker->has_changed = true;
}

/* A scope's first value has only the other scopes' to go by. Numbers that come from a clock rise above those. */
static void choose_value(struct prefix_tracker *tracker, struct scope *scope, bool was_left_out)
{
    struct prefix_value highest = {0};
    for (size_t i = 0; i < tracker->reader_count; i++)
        raise_to(&highest, &scope->held[i]);
    if (!highest.text[0] || prefix_value_compare(&highest, &scope->in_force) == 0)
        return;
    bool is_first = !scope->in_force.text[0];
    bool is_doubt = was_left_out || (is_first ? scope->was_skipped && !is_new_number(&highest, &tracker->highest_ever)
                                              : !is_new_number(&highest, &scope->highest_ever));
    put_in_force(tracker, scope, &highest, &highest);
    tracker->doubts += is_doubt;
    if (is_doubt || !is_first)
        log_change(tracker, scope, is_doubt);
}

static struct reading begin_read(struct server_reader *reader, bool reads_all)
{
    struct prefix_tracker *tracker = reader->tracker;
    pthread_mutex_lock(&tracker->lock);
    struct reading reading = {xcalloc(tracker->scope_count, sizeof *reading.scopes),
                              xcalloc(tracker->scope_count, sizeof *reading.names), 0, tracker->round,
                              reader->was_left_out};
    reads_all = reads_all || reader->was_left_out || reader->problem.text[0];
    for (size_t i = 0; i < tracker->scope_count; i++) {
        reading.scopes[reading.count] = tracker->scopes[i];
        reading.names[reading.count] = tracker->scopes[i]->name;
        reading.count += reads_all || tracker->scopes[i]->round > reader->answered;
    }
    reader->was_left_out = false;
    reader->busy_from_ms = clock_ms();
    pthread_mutex_unlock(&tracker->lock);
    return reading;
}

/*
 * `values` is NULL if the read failed. The application then goes by the other servers, and so do rounds and listings;
 * without any other, they wait.
 */
static void end_read(struct server_reader *reader, const struct reading *reading, const struct prefix_value *values,
                     const struct error *problem)
{
    struct prefix_tracker *tracker = reader->tracker;
    pthread_mutex_lock(&tracker->lock);
    for (size_t i = 0; i < (values ? reading->count : tracker->scope_count); i++) {
        struct scope *scope = values ? reading->scopes[i] : tracker->scopes[i];
        scope->held[reader->server.index] = values ? values[i] : (struct prefix_value){0};
        choose_value(tracker, scope, reading->was_left_out || reader->was_left_out);
    }
    reader->answered = values ? reading->round : reader->answered;
    reader->was_left_out = reader->was_left_out || (!values && tracker->reader_count > 1);
    reader->problem = values ? (struct error){0} : *problem;
    reader->busy_from_ms = 0;
    pthread_mutex_unlock(&tracker->lock);
    wakeup_signal(tracker->wakeup);
}

static void run(void *context)
{
    struct server_reader *reader = context;
    struct link link = LINK_CLOSED;
    int64_t poll_at_ms = 0;
    for (int64_t pause_ms = 0; thread_idle(&reader->thread, (int)(pause_ms > 0 ? pause_ms : 0));) {
        bool polls = clock_ms() >= poll_at_ms;
        struct reading reading = begin_read(reader, polls);
        struct prefix_value *values = xcalloc(reading.count, sizeof *values);
        struct error problem;
        if (atomic_exchange(&reader->reconnects, false))
            link_close(&link);
        bool read = prefix_read(&link, reader->server, reading.names, reading.count, values, &problem);
        if (!reader->thread.stopping)
            end_read(reader, &reading, read ? values : NULL, &problem);
        free(values);
        free(reading.scopes);
        free(reading.names);
        if (polls)
            poll_at_ms = clock_ms() + POLL_MS + (int64_t)reading.count / POLLED_SCOPES_PER_MS;
        if (!read)
            wait_ms(RETRY_MS);
        pause_ms = read ? poll_at_ms - clock_ms() : 0;
    }
    link_close(&link);
}

static struct prefix_tracker *tracker_new(const struct cache_setup *setup, int wakeup)
{
    struct prefix_tracker *tracker = xcalloc(1, sizeof *tracker);
    size_t count = cache_server_count(setup->config);
    *tracker = (struct prefix_tracker){setup, wakeup, 0, count, .readers = xcalloc(count, sizeof *tracker->readers)};
    pthread_mutex_init(&tracker->lock, NULL);
    if (!setup->config->prefix_key->has_scope)
        find_scope(tracker, slice_of(""));
    for (size_t i = 0; i < count; i++) {
        tracker->readers[i] = (struct server_reader){tracker, .server = {setup, i}};
        thread_start(&tracker->readers[i].thread, "cache prefix", run, &tracker->readers[i]);
    }
    return tracker;
}

struct prefix_tracker *prefix_tracker_retain(const struct cache_setup *setup, int wakeup)
{
    if (!*setup->tracker)
        *setup->tracker = tracker_new(setup, wakeup);
    (*setup->tracker)->users++;
    return *setup->tracker;
}

void prefix_tracker_release(struct prefix_tracker *tracker)
{
    if (--tracker->users > 0)
        return;
    for (size_t i = 0; i < tracker->reader_count; i++)
        thread_stop(&tracker->readers[i].thread);
    *tracker->setup->tracker = NULL;
    tdestroy(tracker->tree, free);
    free(tracker->scopes);
    free(tracker->readers);
    free(tracker);
}

static void wake_readers(struct prefix_tracker *tracker)
{
    for (size_t i = 0; i < tracker->reader_count; i++)
        thread_wake(&tracker->readers[i].thread);
}

uint64_t prefix_tracker_ask(struct prefix_tracker *tracker, struct slice ops)
{
    struct cache_op op;
    pthread_mutex_lock(&tracker->lock);
    uint64_t round = ++tracker->round;
    while (cache_op_next(&ops, &op))
        find_scope(tracker, prefix_scope_of(tracker->setup->config->prefix_key, op.key))->round = round;
    pthread_mutex_unlock(&tracker->lock);
    wake_readers(tracker);
    return round;
}

static bool is_absent(const struct server_reader *reader)
{
    return reader->problem.text[0] || (reader->busy_from_ms && clock_ms() > reader->busy_from_ms + LATE_MS);
}

bool prefix_tracker_has_answered(struct prefix_tracker *tracker, uint64_t round)
{
    size_t answers = 0, awaited = 0;
    pthread_mutex_lock(&tracker->lock);
    for (const struct server_reader *reader = tracker->readers; reader < tracker->readers + tracker->reader_count;
         reader++) {
        answers += reader->answered >= round;
        awaited += reader->answered < round && !is_absent(reader);
    }
    bool has_answered = answers > 0 && awaited == 0;
    for (size_t i = 0; has_answered && i < tracker->reader_count; i++)
        tracker->readers[i].was_left_out |= tracker->readers[i].answered < round;
    pthread_mutex_unlock(&tracker->lock);
    return has_answered;
}

struct prefix_value prefix_tracker_value(struct prefix_tracker *tracker, struct slice name)
{
    pthread_mutex_lock(&tracker->lock);
    struct scope *scope = find_scope(tracker, name);
    struct prefix_value value = scope->in_force;
    scope->was_skipped = scope->was_skipped || !value.text[0];
    pthread_mutex_unlock(&tracker->lock);
    return value;
}

void prefix_tracker_reconnect(struct prefix_tracker *tracker, size_t server)
{
    tracker->readers[server].reconnects = true;
}

/* Each scope is "NAME/VALUE/HIGHEST/", with the last left empty if it is the same. */
static void write_record(const struct prefix_tracker *tracker, struct buf *record)
{
    record->size = 0;
    for (size_t i = 0; i < tracker->scope_count; i++) {
        const struct scope *scope = tracker->scopes[i];
        if (!scope->in_force.text[0])
            continue;
        bool is_highest = prefix_value_compare(&scope->in_force, &scope->highest_ever) == 0;
        encode_url(record, scope->name);
        buf_printf(record, "/%s/%s/", scope->in_force.text, is_highest ? "" : scope->highest_ever.text);
    }
}

static struct slice take_word(const char **record)
{
    struct slice word = {*record, strcspn(*record, "/")};
    *record += word.size + (word.data[word.size] == '/');
    return word;
}

static struct prefix_value take_value(const char **record)
{
    struct prefix_value value;
    struct slice word = take_word(record);
    snprintf(value.text, sizeof value.text, "%.*s", SLICE_ARGS(word));
    return value;
}

/* Each server is taken to hold the recorded value until it is read, or the first to answer could seem to go back. */
void prefix_tracker_restore(struct prefix_tracker *tracker, const char *record)
{
    struct buf name = {0};
    pthread_mutex_lock(&tracker->lock);
    tracker->round++;
    for (; *record && decode_url(&name, take_word(&record)); name.size = 0) {
        struct scope *scope = find_scope(tracker, buf_slice(&name));
        struct prefix_value value = take_value(&record), highest = take_value(&record);
        scope->round = tracker->round;
        scope->highest_ever = value;
        put_in_force(tracker, scope, &value, highest.text[0] ? &highest : &value);
        for (size_t i = 0; i < tracker->reader_count; i++)
            scope->held[i] = value;
    }
    pthread_mutex_unlock(&tracker->lock);
    wake_readers(tracker);
    buf_free(&name);
}

uint64_t prefix_tracker_report(struct prefix_tracker *tracker, size_t server, struct error *problem, struct buf *record)
{
    pthread_mutex_lock(&tracker->lock);
    if (server == 0 && tracker->has_changed) {
        write_record(tracker, record);
        tracker->has_changed = false;
    }
    uint64_t doubts = tracker->doubts;
    *problem = tracker->readers[server].problem;
    pthread_mutex_unlock(&tracker->lock);
    return doubts;
}

void prefix_tracker_describe(struct prefix_tracker *tracker, struct buf *out)
{
    pthread_mutex_lock(&tracker->lock);
    for (size_t i = 0, count = 0; i < tracker->scope_count && count < MAX_DESCRIBED; i++) {
        const struct scope *scope = tracker->scopes[i];
        if (!scope->in_force.text[0])
            continue;
        buf_add_text(out, count++ ? " " : "");
        prefix_add(tracker->setup->config->prefix_key, &scope->in_force, out);
        printable_line(out, scope->name);
    }
    pthread_mutex_unlock(&tracker->lock);
}
