/* The text commands that concern the whole store or the connection. */
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "store/text_commands.h"
#include "store/update.h"
#include "store/words.h"

/* Clients parse the version and choose features by it, so it is that of the memcached whose replies these are. */
#define MEMCACHED_VERSION "1.6.18"

enum { SCANS_PER_TURN = 64 }; /* a dump of a sparse store makes little output, yet must let other clients in */

enum text_status text_flush_all(struct request *request)
{
    struct store *store = request->client->service->store;
    int32_t delay = 0;
    if (request->count > request->noreply && !word_to_int32(request->arguments[0], &delay))
        return request_reply(request, REPLY_BAD_EXPTIME);
    store_flush(store, delay > 0 ? update_expiry(delay, store_now(store)) : 0);
    return request_reply(request, "OK");
}

static void add_stat(struct buf *output, const char *name, uint64_t value)
{
    buf_printf(output, "STAT %s %" PRIu64 "\r\n", name, value);
}

static void add_seconds(struct buf *output, const char *name, struct timeval value)
{
    buf_printf(output, "STAT %s %ld.%06ld\r\n", name, (long)value.tv_sec, (long)value.tv_usec);
}

static void add_process_stats(struct buf *output, const struct service *service)
{
    uint32_t now = store_now(service->store);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    add_stat(output, "pid", (uint64_t)getpid());
    add_stat(output, "uptime", now - service->started);
    add_stat(output, "time", now);
    buf_add_text(output, "STAT version " MEMCACHED_VERSION "\r\n");
    add_stat(output, "pointer_size", 8 * sizeof(void *));
    add_seconds(output, "rusage_user", usage.ru_utime);
    add_seconds(output, "rusage_system", usage.ru_stime);
    add_stat(output, "threads", 1);
    add_stat(output, "max_connections", service->max_connections);
    add_stat(output, "curr_connections", service->connections);
}

static void add_counters(struct buf *output, const struct service_counters *counters)
{
#define ADD(name) add_stat(output, #name, counters->name);
    SERVICE_COUNTERS(ADD)
#undef ADD
}

static void add_store_stats(struct buf *output, struct store *store)
{
    struct shard_usage usage = store_usage(store);
    /* A delayed flush counts when it happens, since that is when a watcher must refill the store. */
    add_stat(output, "cmd_flush", store_flushes(store));
    add_stat(output, "limit_maxbytes", store_memory(store));
    add_stat(output, "bytes", usage.bytes);
    add_stat(output, "curr_items", usage.items);
    add_stat(output, "total_items", usage.total_items);
    add_stat(output, "evictions", usage.evictions);
}

static void add_settings(struct buf *output, const struct service *service)
{
    add_stat(output, "maxbytes", store_memory(service->store));
    add_stat(output, "maxconns", service->max_connections);
    add_stat(output, "tcpport", service->port);
    add_stat(output, "num_threads", 1);
    add_stat(output, "item_size_max", STORE_MAX_VALUE);
    buf_add_text(output, "STAT evictions on\r\nSTAT cas_enabled yes\r\nSTAT flush_enabled yes\r\n"
                         "STAT dump_enabled yes\r\nSTAT lru_crawler yes\r\nSTAT binding_protocol ascii\r\n");
}

enum text_status text_stats(struct request *request)
{
    struct service *service = request->client->service;
    struct buf *output = &request->client->output;
    struct slice topic = request->arguments[0];
    if (request->count == 0) {
        add_process_stats(output, service);
        add_counters(output, &service->counters);
        add_store_stats(output, service->store);
    } else if (slice_is(topic, "settings")) {
        add_settings(output, service);
    } else if (slice_is(topic, "reset")) {
        service->counters = (struct service_counters){0};
        return request_reply(request, "RESET");
    } else if (!slice_is(topic, "items") && !slice_is(topic, "slabs")) { /* monitors ask; there are no slabs to list */
        return request_reply(request, "ERROR");
    }
    return request_reply(request, "END");
}

static bool is_unreserved(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           slice_has(slice_of("-._~"), byte);
}

static void add_percent_encoded(struct buf *output, struct slice key)
{
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = (uint8_t)key.data[i];
        if (is_unreserved(key.data[i]))
            buf_add_char(output, key.data[i]);
        else
            buf_add(output, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
    }
}

static void add_dump_line(void *output, const struct item *item)
{
    buf_add_text(output, "key=");
    add_percent_encoded(output, item_key(item));
    buf_add_text(output, " exp=");
    buf_add_int(output, item->expires == ITEM_NEVER ? -1 : (int64_t)item->expires);
    buf_add_text(output, " la=");
    buf_add_uint(output, item->accessed);
    buf_add_text(output, " cas=");
    buf_add_uint(output, item->cas);
    buf_add_text(output, item->reads ? " fetch=yes" : " fetch=no");
    buf_add_text(output, " cls=1 size=");
    buf_add_uint(output, item_size(item));
    buf_add_char(output, '\n');
}

enum text_status text_lru_crawler(struct request *request)
{
    struct text_client *client = request->client;
    if (!slice_is(request->arguments[0], "metadump"))
        return request_reply(request, "ERROR");
    if (!slice_is(request->arguments[1], "all") && !slice_is(request->arguments[1], "hash"))
        return request_reply(request, "BADCLASS invalid class id");
    for (unsigned i = 0; i < SCANS_PER_TURN && client->output.size < TEXT_OUTPUT_BATCH; i++) {
        if (!store_scan(client->service->store, &client->cursor, add_dump_line, &client->output)) {
            client->cursor = (struct store_cursor){0};
            return request_reply(request, "END");
        }
    }
    return TEXT_PAUSED;
}

enum text_status text_version(struct request *request)
{
    return request_reply(request, "VERSION " MEMCACHED_VERSION);
}

enum text_status text_verbosity(struct request *request)
{
    uint64_t level;
    return request_reply(request, word_to_unsigned(request->arguments[0], &level) ? "OK" : REPLY_BAD_FORMAT);
}

enum text_status text_quit(struct request *request)
{
    (void)request;
    return TEXT_CLOSE;
}
