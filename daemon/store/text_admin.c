/* The text commands that concern the whole store or the connection. */
#include "store/stats.h"
#include "store/text_commands.h"
#include "store/update.h"
#include "store/words.h"

enum client_status text_flush_all(struct request *request)
{
    int32_t delay = 0;
    if (request->count > request->noreply && !word_to_int32(request->arguments[0], &delay))
        return request_reply(request, REPLY_BAD_EXPTIME);
    update_flush(request->client->service, delay);
    return request_reply(request, "OK");
}

static void add_stat(void *output, const char *name, const char *value)
{
    buf_printf(output, "STAT %s %s\r\n", name, value);
}

/* Nothing is counted by key prefix, so a dump is empty. */
static enum client_status stats_detail(const struct request *request)
{
    struct slice action = request->count > 1 ? request->arguments[1] : slice_of("");
    if (slice_is(action, "on") || slice_is(action, "off"))
        return request_reply(request, "OK");
    return request_reply(request, slice_is(action, "dump") ? "END" : "CLIENT_ERROR usage: stats detail on|off|dump");
}

static enum client_status stats_cachedump(struct request *request)
{
    uint64_t class, limit;
    if (request->count < 3)
        return request_reply(request, "CLIENT_ERROR bad command line");
    if (!word_to_unsigned(request->arguments[1], &class) || !word_to_unsigned(request->arguments[2], &limit))
        return request_reply(request, REPLY_BAD_FORMAT);
    if (class >= SLAB_CLASSES)
        return request_reply(request, "CLIENT_ERROR Illegal slab id");
    return class == ONLY_SLAB_CLASS ? text_cachedump(request, limit ? limit : UINT64_MAX)
                                    : request_reply(request, "END");
}

enum client_status text_stats(struct request *request)
{
    struct service *service = request->client->service;
    struct slice topic = request->count ? request->arguments[0] : slice_of("");
    if (slice_is(topic, "detail"))
        return stats_detail(request);
    if (slice_is(topic, "cachedump"))
        return stats_cachedump(request);
    if (slice_is(topic, "reset")) {
        stats_reset(service);
        return request_reply(request, "RESET");
    }
    bool known = stats_list(service, topic, &(struct stats_sink){add_stat, &request->client->output});
    return request_reply(request, known ? "END" : "ERROR");
}

enum client_status text_version(struct request *request)
{
    return request_reply(request, "VERSION " MEMCACHED_VERSION);
}

enum client_status text_verbosity(struct request *request)
{
    uint64_t level;
    return request_reply(request, word_to_unsigned(request->arguments[0], &level) ? "OK" : REPLY_BAD_FORMAT);
}

enum client_status text_shutdown(struct request *request)
{
    return request_reply(request, "ERROR: shutdown not enabled");
}

/* Not memcached's: stoker's own connections say it, so that audits do not sway the hit rate. */
enum client_status text_uncounted(struct request *request)
{
    request->client->uncounted = true;
    return request_reply(request, "OK");
}

enum client_status text_quit(struct request *request)
{
    (void)request;
    return CLIENT_CLOSE;
}

enum client_status meta_noop(struct request *request)
{
    return request_reply(request, "MN");
}
