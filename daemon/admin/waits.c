#include "admin/waits.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <poll.h>

#include "admin/http.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "config/quantity.h"
#include "engine/health.h"
#include "source/end_finder.h"

enum { MAX_WAITERS = 1000, MAX_TIMEOUT_MS = 3600 * 1000, FIRST_PAUSE_US = 200, MAX_PAUSE_US = 20000 };

struct waiter {
    struct evhttp_request *request;
    int64_t deadline_ms;
    bool has_target, names_gtids;
    struct position target;
    uint64_t ticket;                     /* of its question to the end finder, or 0 */
    char identity[SERVER_IDENTITY_SIZE]; /* of the server whose end that is */
    int status;                          /* the HTTP code to answer with; 0 while it waits */
};

struct waits {
    struct engine *engine;
    struct event *timer;
    int pause_us;
    struct end_finder *finder;
    struct waiter *at;
    size_t count;
    struct stream_status stream;
    struct buf reasons; /* why keys may be stale, however far the stream is */
};

/* Finds where the binlog ends for a waiter without GTIDs. After a change of server it asks again, as offsets differ. */
static void find_target(struct waits *waits, struct waiter *waiter)
{
    const struct server *server = &waits->stream.server;
    if (waiter->has_target && !waiter->names_gtids && strcmp(waiter->identity, server->identity) != 0) {
        waiter->has_target = false;
        waiter->ticket = 0;
    }
    if (waiter->has_target || !waits->stream.is_streaming)
        return;
    waits->finder = waits->finder ? waits->finder : end_finder_start();
    if (!waiter->ticket)
        waiter->ticket = end_finder_ask(waits->finder, server);
    if (!end_finder_answer(waits->finder, waiter->ticket, &waiter->target, waiter->identity))
        return;
    waiter->has_target = strcmp(waiter->identity, server->identity) == 0;
    if (!waiter->has_target)
        waiter->ticket = 0;
}

/* The binlog's end is compared by offset, since a GTID may be out of order, or be in gtid_executed but in no binlog. */
static bool is_reached(const struct waiter *waiter, const struct position *applied)
{
    if (waiter->names_gtids)
        return applied->has_gtids && position_covers(applied, &waiter->target);
    return waiter->has_target && applied->file[0] && !offset_before(applied->at, waiter->target.at);
}

static void fetch_reasons(struct waits *waits)
{
    struct status *status = status_fetch(waits->engine, STATUS_FOR_HEALTH);
    if (status)
        health_stale_reasons(status, &waits->reasons);
    else
        buf_add_text(&waits->reasons, HTTP_NO_ENGINE);
    status_free(status);
}

/*
 * Sets the status of the waiters that can be answered. The reasons take a snapshot, so they are fetched only when a
 * waiter's commit is reached or its time is up. They are fetched after the position, and so include its resyncs.
 */
static void examine(struct waits *waits, int64_t now_ms)
{
    const struct stream_status *stream = &waits->stream;
    bool needs_reasons = false;
    waits->reasons.size = 0;
    if (!status_fetch_stream(waits->engine, &waits->stream)) {
        buf_add_text(&waits->reasons, HTTP_NO_ENGINE);
        return;
    }
    for (struct waiter *waiter = waits->at; waiter < waits->at + waits->count; waiter++) {
        find_target(waits, waiter);
        if (waiter->names_gtids && stream->is_streaming &&
            !(stream->server.gtids && stream->server.mariadb == waiter->target.gtids.mariadb))
            waiter->status = HTTP_BADREQUEST;
        else if (is_reached(waiter, &stream->applied) || now_ms >= waiter->deadline_ms)
            needs_reasons = true;
    }
    if (!needs_reasons)
        return;
    fetch_reasons(waits);
    for (struct waiter *waiter = waits->at; waiter < waits->at + waits->count; waiter++)
        if (!waiter->status && waits->reasons.size == 0 && is_reached(waiter, &stream->applied))
            waiter->status = HTTP_OK;
}

static void answer(struct waits *waits, struct waiter *waiter)
{
    const char *text = waiter->status == HTTP_OK           ? "ok\n"
                       : waiter->status == HTTP_BADREQUEST ? "the source has no such GTIDs: leave the GTID out\n"
                       : waits->reasons.size               ? buf_text(&waits->reasons)
                                                           : "stoker has not yet applied that commit\n";
    http_reply(waiter->request, waiter->status ? waiter->status : HTTP_SERVUNAVAIL, HTTP_TEXT, slice_of(text));
    position_free(&waiter->target);
}

/* Answers the waiters that have a status, and keeps the others. */
static void answer_decided(struct waits *waits)
{
    size_t kept = 0;
    for (size_t i = 0; i < waits->count; i++) {
        if (waits->at[i].status)
            answer(waits, &waits->at[i]);
        else
            waits->at[kept++] = waits->at[i];
    }
    waits->count = kept;
}

static void poll_engine(evutil_socket_t fd, short events, void *context)
{
    struct waits *waits = context;
    int64_t now_ms = clock_ms();
    (void)fd;
    (void)events;
    examine(waits, now_ms);
    for (struct waiter *waiter = waits->at; waiter < waits->at + waits->count; waiter++)
        if (!waiter->status && now_ms >= waiter->deadline_ms)
            waiter->status = HTTP_SERVUNAVAIL;
    answer_decided(waits);
    waits->pause_us += waits->pause_us < MAX_PAUSE_US ? waits->pause_us / 4 : 0;
    if (waits->count > 0)
        evtimer_add(waits->timer, &(struct timeval){.tv_usec = waits->pause_us});
}

/* libevent does not read a connection while its answer is due, and so does not notice a client that has left. */
static bool has_hung_up(const struct waiter *waiter)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(waiter->request);
    return !connection ||
           poll(&(struct pollfd){bufferevent_getfd(evhttp_connection_get_bufferevent(connection)), .events = POLLRDHUP},
                1, 0) > 0;
}

static void drop_hung_up(struct waits *waits)
{
    for (size_t i = 0; i < waits->count; i++)
        if (has_hung_up(&waits->at[i]))
            waits->at[i].status = HTTP_SERVUNAVAIL;
    answer_decided(waits);
}

/* Returns what is wrong with the request, or NULL. */
static const char *read_request(struct waiter *waiter, const struct evkeyvalq *query)
{
    const char *gtid = evhttp_find_header(query, "gtid"), *timeout = evhttp_find_header(query, "timeout");
    double timeout_ms = quantity_parse(timeout ? timeout : "10s", QUANTITY_DURATION);
    if (!http_has_only(query, "gtid", "timeout"))
        return "the parameters are gtid and timeout\n";
    if (!(timeout_ms >= 0 && timeout_ms <= MAX_TIMEOUT_MS))
        return "timeout is a duration such as 500ms, of at most 1h\n";
    waiter->deadline_ms = clock_ms() + (int64_t)timeout_ms;
    waiter->names_gtids = waiter->has_target = waiter->target.has_gtids = gtid != NULL;
    if (gtid && !(gtid_set_parse(&waiter->target.gtids, gtid, !strchr(gtid, ':')) && waiter->target.gtids.count > 0))
        return "that is no GTID: give one as @@last_gtid or @@gtid_executed prints it\n";
    return NULL;
}

void waits_serve(struct waits *waits, struct evhttp_request *request)
{
    struct waiter waiter = {.request = request};
    struct evkeyvalq query;
    const char *mistake = http_read_query(request, &query) ? read_request(&waiter, &query) : "the query is malformed\n";
    evhttp_clear_headers(&query);
    if (waits->count == MAX_WAITERS)
        drop_hung_up(waits);
    if (mistake || waits->count == MAX_WAITERS) {
        http_reply(request, mistake ? HTTP_BADREQUEST : HTTP_SERVUNAVAIL, HTTP_TEXT,
                   slice_of(mistake ? mistake : "too many are waiting\n"));
        position_free(&waiter.target);
        return;
    }
    *APPEND(waits->at, waits->count) = waiter;
    waits->pause_us = FIRST_PAUSE_US;
    event_active(waits->timer, EV_TIMEOUT, 0);
}

struct waits *waits_new(struct event_base *base, struct engine *engine)
{
    struct waits *waits = xcalloc(1, sizeof *waits);
    waits->engine = engine;
    if (!(waits->timer = evtimer_new(base, poll_engine, waits)))
        abort();
    return waits;
}

void waits_dismiss(struct waits *waits, const char *reason)
{
    waits->reasons.size = 0;
    buf_add_text(&waits->reasons, reason);
    for (size_t i = 0; i < waits->count; i++)
        answer(waits, &waits->at[i]);
    waits->count = 0;
}

void waits_free(struct waits *waits)
{
    waits_dismiss(waits, HTTP_NO_ENGINE);
    position_free(&waits->stream.applied);
    event_free(waits->timer);
    end_finder_stop(waits->finder);
    buf_free(&waits->reasons);
    free(waits->at);
    free(waits);
}
